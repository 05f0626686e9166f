! Routines of each kind, for their names.
module solver
contains
  subroutine relax()
  end subroutine

  subroutine assemble()
  end subroutine
end module

subroutine smooth()
end subroutine

subroutine small_product()
end subroutine

program heat
  use solver
  call smooth()
  call small_product()
  call relax()
  call assemble()
end program
