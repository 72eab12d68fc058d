#include "tools/group_witness.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

namespace scull::tools {
namespace {

// A service manager signals a group's processes one after another.
constexpr timespec kLongestLag{.tv_nsec = 10'000'000};

// `pkill scull` must not reach it, or that would pass for a signal to the whole group.
void TakeOwnName() {
  constexpr const char* kName = "signal-witness";
  std::ostringstream command_line;
  command_line << std::ifstream("/proc/self/cmdline").rdbuf();
  if (const size_t size = command_line.view().size(); size > 0) std::strncpy(program_invocation_name, kName, size - 1);
  prctl(PR_SET_NAME, kName);
}

[[noreturn]] void AnswerUntilClosed(int socket) {
  TakeOwnName();
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (stream != socket) close(stream);
  }
  for (int signal = 0; read(socket, &signal, sizeof(signal)) == sizeof(signal);) {
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, signal);
    const bool got_it = sigtimedwait(&asked, nullptr, &kLongestLag) == signal;
    send(socket, &got_it, sizeof(got_it), MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

GroupWitness::GroupWitness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  process_ = fork();
  close(ends[process_ == 0 ? 0 : 1]);
  if (process_ == 0) AnswerUntilClosed(ends[1]);
  socket_ = ends[0];
}

GroupWitness::~GroupWitness() {
  close(socket_);
  if (process_ < 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

bool GroupWitness::AlsoGot(int signal) const {
  bool got_it = false;
  return send(socket_, &signal, sizeof(signal), MSG_NOSIGNAL) > 0 && read(socket_, &got_it, sizeof(got_it)) > 0 &&
         got_it;
}

}  // namespace scull::tools
