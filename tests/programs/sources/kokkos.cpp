// Uses each part of Kokkos that zescore records. The loop `smooth` runs on the host, and launches ten
// kernels from the plug-in $WORK.

#include <Kokkos_Core.hpp>
#include <dlfcn.h>

int main(int argc, char** argv)
{
    const Kokkos::ScopeGuard guard(argc, argv);
    const auto work = reinterpret_cast<void (*)()>(dlsym(dlopen(getenv("WORK"), RTLD_NOW), "work"));
    const Kokkos::View<int*> field("field", 8), saved("saved", 8);
    Kokkos::Profiling::pushRegion("time step");
    Kokkos::parallel_for("smooth", 1, [=](int) { work(); });
    int sum = 0;
    Kokkos::parallel_reduce("norm", 8, [=](int i, int& part) { part += field(i) + 1; }, sum);
    Kokkos::fence("halo");
    Kokkos::Profiling::popRegion();
    Kokkos::deep_copy(saved, field);
    return sum != 8;
}
