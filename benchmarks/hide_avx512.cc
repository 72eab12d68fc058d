// Preloaded, it makes a CPU with AVX-512 look like one with AVX2 to every library in the process, so that peers which
// have no switch for that can be timed beside scull. It has the kernel turn each CPUID into a signal, and answers that.
#if defined(__x86_64__)
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <initializer_list>

namespace {

bool AllowCpuid(bool allows) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allows ? 1 : 0) == 0; }

void Clear(unsigned& flags, std::initializer_list<int> bits) {
  for (const int bit : bits) flags &= ~(1U << bit);
}

void Answer(int /*signal*/, siginfo_t* info, void* context) {
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the register holds an address.
  if (info->si_code != SI_KERNEL || std::memcmp(reinterpret_cast<void*>(registers[REG_RIP]), "\x0F\xA2", 2) != 0) {
    std::signal(SIGSEGV, SIG_DFL);  // A real fault, which now happens again.
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto part = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  AllowCpuid(true);
  __cpuid_count(leaf, part, a, b, c, d);
  AllowCpuid(false);
  if (leaf == 7 && part == 0) {  // All of AVX-512, and AMX.
    Clear(b, {16, 17, 21, 26, 27, 28, 30, 31});
    Clear(c, {1, 6, 11, 12, 14});
    Clear(d, {2, 3, 8, 22, 23, 24, 25});
  }
  if (leaf == 7 && part == 1) a = d = 0;  // AVX-VNNI and what came after it.
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

[[gnu::constructor]] void Hide() {
  struct sigaction action {};
  action.sa_sigaction = Answer;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) == 0 && AllowCpuid(false)) return;
  std::fputs("This CPU or kernel cannot hide AVX-512.\n", stderr);
  _exit(1);
}

}  // namespace
#endif
