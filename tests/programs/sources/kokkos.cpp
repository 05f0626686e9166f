// Uses each part of Kokkos that zescore records. Loops run on the host, and launch kernels from the
// plug-in $LAUNCH: one that is named as those of Kokkos's back ends are, and one of the program's own.

#include <Kokkos_Core.hpp>
#include <dlfcn.h>

int main(int argc, char** argv)
{
    const Kokkos::ScopeGuard guard(argc, argv);
    const auto launch = reinterpret_cast<void (*)(const char*)>(dlsym(dlopen(getenv("LAUNCH"), RTLD_NOW), "launch"));
    const Kokkos::View<int*> field("field", 8), saved("saved", 8);
    Kokkos::Profiling::pushRegion("time step");
    Kokkos::parallel_for("smooth", 1, [=](int) { launch("step"); });
    for (const char* label : {"pack", "unpack", "pack"})
        Kokkos::parallel_for(label, 1, [=](int) { launch("_ZTSN6Kokkos4Impl6LaunchE"); });
    Kokkos::parallel_for(1, [=](int) { launch("_ZTSN6Kokkos4Impl6LaunchE"); });
    int sum = 0;
    Kokkos::parallel_reduce("norm", 8, [=](int i, int& part) { part += field(i) + 1; }, sum);
    Kokkos::fence("halo");
    Kokkos::Profiling::popRegion();
    Kokkos::deep_copy(saved, field);
    return sum != 8;
}
