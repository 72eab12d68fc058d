#pragma once

#include <string>

namespace scull::core {

// Makes a folder that only its owner may enter, or closes one that is there to others. Throws for a link or another
// user's folder, which anybody could have put in a shared folder such as /tmp.
void MakePrivateFolder(const std::string& path);

}  // namespace scull::core
