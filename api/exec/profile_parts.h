// The timelines of one `scull exec --profile=FILE`. The first is FILE, and the others FILE.part2, FILE.part3 and so
// on. While the command runs, a hidden list beside FILE says which have been given out.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "platform/os/path_claim.h"

namespace scull::core {

// Held by `scull exec`, for as long as its command runs.
class ProfileParts {
 public:
  // Throws if the profile cannot be written there. What is there stays until a process takes its path.
  explicit ProfileParts(const std::string& profile);
  ~ProfileParts();
  ProfileParts(const ProfileParts&) = delete;
  ProfileParts& operator=(const ProfileParts&) = delete;

  // Those that were written. If there are any, further parts of an earlier profile at that path are deleted.
  std::vector<std::string> Collect() const;

 private:
  const std::string profile_;
  std::unique_ptr<PathClaim> claim_;
};

// For a process of that command: a path that no other is given.
std::string TakeProfilePart(const std::string& profile);

}  // namespace scull::core
