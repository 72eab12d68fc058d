#include "tools/child_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"
#include "tools/group_witness.h"

namespace scull::tools {
namespace {

constexpr int kCannotBeRun = 126;
constexpr int kNotFound = 127;

std::string WhyItCannotStart(const std::string& name, int system_error) {
  const bool is_path = name.find('/') != std::string::npos;
  if (system_error == ENOENT && !is_path)
    return fmt::format("there is no command {} on the PATH; check its spelling, or give its path", core::Quote(name));
  const char* remedy = system_error == ENOENT && core::IsFile(name) ? "the interpreter in its first line is missing"
                       : name.ends_with(".py") ? "put its interpreter first: scull exec -- python app.py"
                                               : "check the path and its permissions";
  return fmt::format("{}: cannot be run: {}; {}", core::Printable(name), std::generic_category().message(system_error),
                     remedy);
}

// While SIGCHLD is ignored, the system discards children's statuses. A command still inherits that it is.
class WaitableChildren {
 public:
  ~WaitableChildren() { Undo(); }
  void Undo() const { std::signal(SIGCHLD, before_); }

 private:
  const sighandler_t before_ = std::signal(SIGCHLD, SIG_DFL);
};

pid_t StartChild(const CommandLine& command, core::FunctionRef<void()> prepare) {
  const pid_t child = fork();
  if (child < 0) throw CannotStart(command[0], errno);
  if (child > 0) return child;
  try {
    prepare();
    ReplaceProcessWith(command);
  } catch (const CannotStart& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    _exit(error.status());
  }
}

void CloseInputAndOutput() {
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  dup2(nothing, STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
}

}  // namespace

CannotStart::CannotStart(const std::string& name, int system_error)
    : std::runtime_error(WhyItCannotStart(name, system_error)),
      status_(system_error == ENOENT ? kNotFound : kCannotBeRun) {}

std::string FindExecutable(const std::string& name) {
  const auto can_run = [](const std::string& path) { return core::IsFile(path) && access(path.c_str(), X_OK) == 0; };
  if (name.find('/') != std::string::npos) {
    if (can_run(name)) return name;
    throw CannotStart(name, access(name.c_str(), F_OK) == 0 ? EACCES : errno);
  }
  const char* variable = std::getenv("PATH");
  const std::string folders = fmt::format("{}:", variable != nullptr ? variable : "/bin:/usr/bin");
  for (size_t start = 0, end = 0; start < folders.size(); start = end + 1) {
    end = folders.find(':', start);
    std::string path = fmt::format("{}/{}", end == start ? "." : folders.substr(start, end - start), name);
    if (can_run(path)) return path;
  }
  throw core::IsFile(name) && name.ends_with(".py") ? CannotStart(name, EACCES) : CannotStart(name, ENOENT);
}

std::string ComplaintOf(const CommandLine& command) {
  const WaitableChildren waitable;
  // Not a pipe, which whatever the command starts might hold open.
  const core::FileHandle errors(fdopen(memfd_create("errors", MFD_CLOEXEC), "r"));
  if (!errors) throw CannotStart(command[0], errno);
  int status = 0;
  const auto redirect = [&] {
    CloseInputAndOutput();
    dup2(fileno(errors.get()), STDERR_FILENO);
  };
  waitpid(StartChild(command, redirect), &status, 0);
  if (status == 0) return "";
  const std::string text = core::ReadFile(fmt::format("/proc/self/fd/{}", fileno(errors.get())));
  return text.empty() ? "it fails, and does not say why" : text;
}

void ReplaceProcessWith(const CommandLine& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  throw CannotStart(command[0], errno);
}

int RunInOwnPlace(const CommandLine& command) {
  const WaitableChildren waitable;
  sigset_t passed_on;
  sigset_t blocked_before;
  sigfillset(&passed_on);
  // A shell takes its job for stopped only when this process stops too.
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&passed_on, signal);
  sigprocmask(SIG_BLOCK, &passed_on, &blocked_before);
  const GroupWitness witness;
  const pid_t child = StartChild(command, [&] {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // That is the one signal which cannot be passed on.
    waitable.Undo();
    sigprocmask(SIG_SETMASK, &blocked_before, nullptr);
  });
  CloseInputAndOutput();  // So that the other end of a pipe sees it when the command closes its own.

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t sent{};
    const int signal = sigwaitinfo(&passed_on, &sent);
    if (signal < 0 || signal == SIGCHLD) continue;
    const bool has_reached_it = witness.AlsoGot(signal) && getpgid(child) == getpgrp();
    if (!has_reached_it && sent.si_pid != child) kill(child, signal);
  }
  // What is still pending was meant for the command.
  for (const timespec at_once{}; sigtimedwait(&passed_on, nullptr, &at_once) > 0;) {
  }
  std::signal(SIGPIPE, SIG_IGN);
  sigprocmask(SIG_SETMASK, &blocked_before, nullptr);
  return status;
}

void EndLike(int wait_status) {
  constexpr int kSignalled = 128;
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const rlimit no_core{};  // It could replace the command's.
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(WTERMSIG(wait_status), SIG_DFL);
  std::raise(WTERMSIG(wait_status));
  _exit(kSignalled + WTERMSIG(wait_status));
}

}  // namespace scull::tools
