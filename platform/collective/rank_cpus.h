// The CPUs of a process that a launcher started.
//
// Unless it is told how to bind, Open MPI's mpirun gives each of one or two ranks a single core, which suits programs
// without threads. As the library loads, such a rank takes back all the CPUs that mpirun has.
#pragma once

namespace scull::core {

// How many the ranks on this machine have among them.
int CpusOfLocalRanks();

}  // namespace scull::core
