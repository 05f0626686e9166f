// Launches from a few call paths: in itself, in a linked library and in libraries that it opens.
//
// Usage: app [PLUGIN]...

#include "work.h"

#include <csetjmp>
#include <dlfcn.h>
#include <stdexcept>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace solver {

__attribute__((noinline)) void step(int kernels)
{
    for (int i = 0; i < kernels; ++i)
        launch("stencil");
    wait_for_device();
}

} // namespace solver

extern "C" {

__attribute__((noinline)) void tiny() { asm volatile(""); }

__attribute__((noinline)) void descend(int depth)
{
    depth > 0 ? descend(depth - 1) : launch("deep");
    asm volatile("");
}

__attribute__((noinline)) void throws() { throw std::runtime_error("on purpose"); }

static std::jmp_buf escape;

__attribute__((noinline)) void jumps() { std::longjmp(escape, 1); }

__attribute__((noinline)) void catches()
{
    try {
        throws();
    } catch (const std::exception&) {
    }
    if (setjmp(escape) == 0)
        jumps();
}

__attribute__((noinline)) void on_thread() { solver::step(1); asm volatile(""); }

}

int main(int argc, char** argv)
{
    catches();
    solver::step(3);
    for (int i = 0; i < 100; ++i)
        tiny();
    descend(20);
    std::thread(on_thread).join();

    // Each comes to lie where the one before it was.
    for (int i = 1; i < argc; ++i) {
        void* plugin = dlopen(argv[i], RTLD_NOW);
        if (!plugin)
            return 1;
        (*static_cast<void (**)()>(dlsym(plugin, "entry")))();
        dlclose(plugin);
    }

    if (fork() == 0) {
        tiny();
        _exit(0);
    }
    wait(nullptr);
    wait_for_device();
}
