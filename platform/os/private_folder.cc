#include "platform/os/private_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"

namespace scull::core {

void MakePrivateFolder(const std::string& path) {
  struct stat status {};
  if ((mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(path.c_str(), &status) != 0)
    Fail("{}: cannot be written: {}; choose another path", Printable(path), LastSystemError());
  Require(S_ISDIR(status.st_mode) && status.st_uid == geteuid() && chmod(path.c_str(), S_IRWXU) == 0,
          "{}: is not a folder of your own, so others might read it; choose another path", Printable(path));
}

}  // namespace scull::core
