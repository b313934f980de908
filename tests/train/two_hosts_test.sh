#!/usr/bin/env bash
# Mirrored training over TCP, between two network namespaces that only a virtual cable joins. They
# are private to the test, which needs no privilege but that of making a user namespace.
set -euo pipefail

if [[ ${1:-} != inside ]]; then
  exec unshare --user --map-root-user --net --pid --fork --kill-child --mount-proc "$0" inside
fi
PATH=$PATH:/usr/sbin:/sbin
export SLUICE_CACHE_DIR=$TEST_TMPDIR/kernels HOME=$TEST_TMPDIR
unset XML_OUTPUT_FILE TEST_PREMATURE_EXIT_FILE  # The ranks would share these files.

unshare --net --uts sh -c 'hostname second && touch ~/ready && exec sleep infinity' &
second=$!
until [[ -e ~/ready ]]; do sleep 0.1; done
ip link add near type veth peer name far netns "$second"
ip -batch - <<<$'link set lo up\naddress add 192.0.2.1/24 dev near\nlink set near up'
nsenter --target "$second" --net ip -batch - \
  <<<$'link set lo up\naddress add 192.0.2.2/24 dev far\nlink set far up'

# In place of ssh.
cat >~/enter <<END
#!/bin/sh
shift
exec nsenter --target $second --net --uts sh -c "\$*"
END
chmod +x ~/enter

two_hosts() {
  timeout 120 mpirun --host 192.0.2.1,192.0.2.2 --allow-run-as-root --bind-to none \
    --mca plm_rsh_agent ~/enter --mca pml ob1 --mca btl self,tcp --mca mpi_yield_when_idle 1 \
    --mca oob_tcp_keepalive_time 2 --mca oob_tcp_keepalive_intvl 1 \
    --mca oob_tcp_keepalive_probes 3 "$@"
}

# Among these tests, two ranks must match one process with twice the batch.
two_hosts tests/train/two_ranks_test

two_hosts tests/train/trainer ~/model 1000000 >~/log 2>&1 &
job=$!
until grep -q '^at 20' ~/log; do
  kill -0 "$job"
  sleep 0.1
done
ip link set near down
status=0
wait "$job" || status=$?
tail -n 20 ~/log
echo "after the cut, mpirun ended with the status $status"
((status != 0 && status != 124))
grep -q 'lost communication' ~/log
