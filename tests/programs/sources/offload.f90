! Offloads a loop of a module's routine three times, and a region that it does not wait for.
module solver
contains
    subroutine double_it(a)
        real :: a(64)
        integer :: i
        !$omp target teams distribute parallel do
        do i = 1, 64
            a(i) = 2 * a(i)
        end do
    end subroutine
end module

program offload
    use solver
    real :: a(64) = 1
    integer :: step
    !$omp target enter data map(to: a)
    do step = 1, 3
        call double_it(a)
    end do
    !$omp target update from(a)
    if (a(5) /= 8) error stop "wrong result"
    !$omp target map(tofrom: a) nowait
    a(1) = 0
    !$omp end target
    !$omp taskwait
    !$omp target exit data map(delete: a)
end program
