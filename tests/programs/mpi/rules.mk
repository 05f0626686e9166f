# The MPI programs, once for each MPI that the set-up has left, and the libraries that go with them.

mpi_sources := tests/programs/mpi
mpi_built := target/programs/mpi
mpis := $(notdir $(wildcard .deps/openmpi .deps/mpich))
fortran := .deps/bin/gfortran

programs: $(addprefix $(mpi_built)-,host stubs.so stubs-user.so strange.so strange-user.so tool.so mishap.so false-date.so)
programs: $(foreach mpi,$(mpis),$(addprefix target/programs/$(mpi)-,ranks ranks.so messages waits edges))
programs: $(if $(wildcard $(fortran)),$(foreach mpi,$(mpis),$(addprefix target/programs/$(mpi)-,mpi mpi_f08 messages-mpif messages-mpi messages-mpi_f08)))

# The MPIs' own wrappers want the compilers that they were built with.
with_mpi = -isystem .deps/$*/include -L.deps/$*/lib -Wl,-rpath,$(realpath .deps/$*/lib),--allow-shlib-undefined
fortran_libraries_openmpi := -lmpi_usempif08 -lmpi_usempi_ignore_tkr -lmpi_mpifh -lmpi
fortran_libraries_mpich := -lmpifort -lmpi
compile_fortran = $(fortran) -finstrument-functions -I.deps/$*/include $(with_mpi) -o $@ $< $(fortran_libraries_$*)

target/programs/%-ranks: $(mpi_sources)/ranks.c tests/programs/c/common.h | target/programs
	$(compile_c) -finstrument-functions $(with_mpi) -lmpi $(link_loader)

target/programs/%-ranks.so: $(mpi_sources)/ranks.c tests/programs/c/common.h | target/programs
	$(compile_c) -shared -fPIC $(with_mpi) -lmpi $(link_loader)

target/programs/%-waits: $(mpi_sources)/waits.c | target/programs
	$(compile_c) $(with_mpi) -lmpi $(link_loader)

target/programs/%-messages: $(mpi_sources)/messages.c | target/programs
	$(compile_c) $(with_mpi) -lmpi

target/programs/%-edges: $(mpi_sources)/edges.c | target/programs
	$(compile_c) $(with_mpi) -lmpi

# mpif.h has no interfaces, so its calls do not agree in their types.
target/programs/%-messages-mpif: $(mpi_sources)/messages.F90 | target/programs
	$(compile_fortran) -fallow-argument-mismatch -w

target/programs/%-messages-mpi: $(mpi_sources)/messages.F90 | target/programs
	$(compile_fortran) -DBINDING=mpi

target/programs/%-messages-mpi_f08: $(mpi_sources)/messages.F90 | target/programs
	$(compile_fortran) -DBINDING=mpi_f08 -DF08

target/programs/%-mpi: $(mpi_sources)/ranks.F90 | target/programs
	$(compile_fortran) -DBINDING=mpi

target/programs/%-mpi_f08: $(mpi_sources)/ranks.F90 | target/programs
	$(compile_fortran) -DBINDING=mpi_f08

$(mpi_built)-host: $(mpi_sources)/host.c tests/programs/c/common.h | target/programs
	$(compile_c) -ldl

$(mpi_built)-strange.so: $(mpi_sources)/stubs.c | target/programs
	$(compile_c) -shared -fPIC -DSTRANGE

$(mpi_built)-%-user.so: $(mpi_sources)/stubs-user.c $(mpi_built)-%.so
	$(compile_c) -shared -fPIC $(abspath $(mpi_built)-$*.so)

$(mpi_built)-%.so: $(mpi_sources)/%.c | target/programs
	$(compile_c) -shared -fPIC -ldl
