"""What the monitor reads of a program does not stay in the monitor."""

import pytest

from harness.processes import tracer_of, wait_until

# The monitor is not dumpable.
pytestmark = pytest.mark.parametrize(
    "box", [pytest.param("root", marks=pytest.mark.as_root)], indirect=True
)

LONG = "Zq8vN3xKp0Lw7RtYb5Hc2MjUe9Ds4GfAo6Vi1XnB" * 2
SHORT = "k7Wq2Zx9Lm4Pv"  # a std::string holds this within itself

# The secret passes through a buffer, a name, a vector of strings and the stack. The last call that
# stops is the one that has read it.
SPILLER = r"""
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
__attribute__((noinline)) static void spill(void) {
  char secret[200] = "";
  int size = read(open("secret", O_RDONLY), secret, 199), null = open("/dev/null", O_WRONLY);
  char* words[] = {secret, secret, 0};
  execve("/dev/null", words, words);
  access(secret, 0);
  writev(null, &(struct iovec){secret, size}, 1);
  write(null, secret, size);
}
int main(void) {
  spill();
  pwritev2(1, &(struct iovec){"done\n", 5}, 1, -1, 0);
  char byte;
  preadv2(0, &(struct iovec){&byte, 1}, 1, -1, 0);
}"""
AUDIT = ["-s", "audit", "-p", "calls=read,write,writev,execve,file"]


@pytest.fixture
def monitor_of(box, compile_c):
    def start(options, secret):
        box.write("secret", secret)
        program = box.dir / "spiller"
        if not program.exists():
            compile_c("spiller", SPILLER, "-D_GNU_SOURCE")
        process = box.start(box.command(options, [program]))
        assert process.stdout.readline() == "done\n"
        return process, tracer_of(process.pid)

    return start


@pytest.mark.parametrize("secret", [LONG, SHORT], ids=["long", "short"])
@pytest.mark.parametrize("layers", [{}, {"stack": "false", "pages": "false"}], ids=["all", "heap"])
def test_what_a_stacked_supervisor_has_read_goes(box, shred, monitor_of, secret, layers):
    locking = ["-s", box.supervisor("lock_all")]
    if secret == LONG:
        process, monitor = monitor_of([*AUDIT, *locking, "--log", "log"], secret)
        assert shred.residue(monitor, secret[:40]).total() > 0
        process.communicate()

    process, monitor = monitor_of([*AUDIT, *locking, *shred.options(**layers)], secret)
    wait_until(lambda: not shred.residue(monitor, secret[:40]), "the monitor has no copy")
    process.communicate()
    assert secret[:30] in (box.dir / "log").read_text()


def test_what_a_sweep_has_read_goes(box, shred, width):
    process = box.start(shred.command([box.guest("stamped" + width), "return"], period=0.01))
    assert process.stdout.readline().endswith(" done\n")
    wait_until(lambda: not shred.residue(process.pid), "a sweep has come")
    wait_until(lambda: not shred.residue(tracer_of(process.pid)), "the monitor has no copy")
    process.communicate()
