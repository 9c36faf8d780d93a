#!/bin/sh
# mpirun.sh openmpi|mpich RANKS [NAME=VALUE...] PROGRAM...: runs ranks on this machine alone, over
# shared memory and the loopback interface. With more ranks than cores, waiting ranks yield.
set -eu
mpi=$1 rank_count=$2
shift 2
# hwloc would look for X displays.
export HWLOC_COMPONENTS=-gl
case $mpi in
openmpi)
    exec mpirun.openmpi --allow-run-as-root --oversubscribe --host "localhost:$rank_count" -n "$rank_count" \
        --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo \
        --mca mpi_yield_when_idle "$((rank_count > $(nproc)))" env "$@"
    ;;
mpich)
    exec mpirun.mpich -launcher fork -hosts 127.0.0.1 -iface lo -localhost 127.0.0.1 -n "$rank_count" \
        env UCX_TLS=self,sm "$@"
    ;;
esac
echo "mpirun.sh: $mpi is neither openmpi nor mpich" >&2
exit 2
