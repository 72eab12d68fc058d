// Tells a signal that was sent to this process alone from one sent to its whole group, such as Ctrl-C. The system does
// not say which it was, so an idle child stays in the group and is asked whether it got the signal too.
#pragma once

#include <sys/types.h>

namespace scull::tools {

class GroupWitness {
 public:
  // The signals to ask about must be blocked by now.
  GroupWitness();
  ~GroupWitness();
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;

  bool AlsoGot(int signal) const;

 private:
  pid_t process_ = -1;
  int socket_ = -1;
};

}  // namespace scull::tools
