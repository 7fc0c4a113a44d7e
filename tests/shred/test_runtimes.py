"""Language runtimes get their switch to malloc, and what stays uncleared gets one note."""

import shutil

import pytest

from harness.box import PYTHON, python, sh, traceable
from harness.processes import wait_until

SECRET = "Zq8vN3xKp0Lw7RtYb5Hc2MjUe9Ds4GfAo6Vi1XnB"
FORGETFUL_PYTHON = """
secret = open("secret", "rb", buffering=0).read().decode()
copies = [secret + str(i) for i in range(50)]
del secret, copies
print("0 done", flush=True)
input()"""
FORGETFUL_PHP = """$secret = file_get_contents("secret");
for ($i = 0; $i < 50; $i++) $copies[] = $secret . $i;
unset($secret, $copies); echo "0 done\\n"; fgets(STDIN);"""


def tool(box, name):
    return shutil.which(name, path=box.env["PATH"]) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def copies(box, shred):
    """Of the secret, outside the stack, once a program says that it has dropped them."""
    box.write("secret", SECRET)

    def count(argv, **env):
        process = box.start(argv, env=env)
        assert process.stdout.readline() == "0 done\n"
        found = shred.residue(process.pid, SECRET)
        process.communicate("\n")
        return sum(number for name, number in found.items() if "[stack]" not in name)

    return count


@pytest.mark.parametrize("flags", ["-S", "-IS"])
def test_python_keeps_no_copy(shred, copies, flags):
    argv = traceable(PYTHON, flags, "-c", FORGETFUL_PYTHON)
    assert copies(argv) > 20
    assert copies(shred.command(argv)) == 0
    assert copies(shred.command(argv), PYTHONMALLOC="") == 0
    assert copies(shred.command(argv), PYTHONMALLOC="pymalloc") > 20
    assert shred.notes() == []


def test_php_keeps_no_copy(box, shred, copies):
    argv = traceable(tool(box, "php"), "-n", "-r", FORGETFUL_PHP)
    assert copies(argv) > 20
    assert copies(shred.command(argv)) == 0
    assert copies(shred.command(argv), USE_ZEND_ALLOC="1") > 20
    assert shred.notes() == []


def test_php_keeps_its_memory_limit(box, shred):
    argv = [tool(box, "php"), "-n", "-d", "memory_limit=8M", "-r", 'str_repeat("x", $argc << 25) . "";']
    assert "Allowed memory size" in box.native(shred.command(argv)).stdout


def test_only_a_runtime_gets_its_switch(box, shred):
    argv = python("import os; print(os.environ.get('PYTHONMALLOC'), os.environ.get('USE_ZEND_ALLOC'))")
    assert box.native(shred.command(argv)).stdout == "malloc None\n"
    assert box.native(shred.command(argv, heap="false")).stdout == "None None\n"


@pytest.mark.parametrize("words", [["-X", "dev"], ["-Xdev"], ["-I", "-X", "dev"]])
def test_pythons_development_mode_keeps_its_checks(shred, words):
    script = """import ctypes as c; get = c.pythonapi.PyMem_Malloc; get.restype = c.c_void_p
print(c.string_at(get(4), 4).hex())"""
    assert shred.like_native([PYTHON, *words, "-c", script]).stdout == "cdcdcdcd\n"


def test_the_dynamic_loader_gets_a_note_only_when_it_runs_a_program(box, shred):
    libraries = box.native(shred.command(["ldd", "/bin/true"])).stdout
    assert shred.notes() == []
    loader = next(word for word in libraries.split() if "ld-linux" in word)
    shred.like_native([loader, "/bin/true"])
    [note] = shred.notes()
    assert "naming the dynamic loader" in note


def test_a_free_threaded_python_does_not_inherit_the_switch(box, shred, compile_c):
    source = """char* getenv(char*); void _Py_MergeZeroLocalRefcount(void) {}
    int main(void) { printf("[%s]", getenv("PYTHONMALLOC")); }"""
    assert box.native(shred.command(traceable(compile_c("threaded", source, "-rdynamic")))).stdout == "[]"
    [note] = shred.notes()
    assert "free-threaded Python" in note


@pytest.mark.parametrize(
    ("command", "name"),
    [("node -e 1", "Node.js"), ("java -XX:-UsePerfData -version", "the JVM"), ("gofmt /dev/null", "Go")],
    ids=["node", "java", "go"],
)
def test_a_runtime_without_a_switch_gets_one_note(box, shred, command, name):
    program, words = command.split(maxsplit=1)
    path = shutil.which(program) or pytest.skip(f"{program} is not installed")
    if box.native(["test", "-x", path]).returncode != 0:
        pytest.skip(f"this user may not run {path}")
    shred.like_native(sh(f'"$1" {words}; "$1" {words}', path), period=0.01)
    [note] = [note for note in shred.notes() if "over 1 TiB" not in note]
    assert note.startswith(f"{name} has a heap of its own")


def test_a_runtime_that_is_loaded_later_gets_a_note(shred, compile_c):
    compile_c("module", "void php_module_startup(void) {}", "-shared", "-fPIC")
    shred.like_native([compile_c("host", 'int main(void) { dlopen("./module", 2); }')])
    [note] = shred.notes()
    assert "USE_ZEND_ALLOC=0" in note


WAITER = "int main(void) { char byte; read(0, &byte, 1); }"


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]),
        ("musl-gcc", []),
        ("musl-gcc", ["-static"]),
    ],
    ids=["no-tables", "musl", "static-musl"],
)
def test_a_stack_that_cannot_be_swept_gets_one_note(box, shred, compile_c, compiler, flags):
    program = compile_c("waiter", WAITER, *flags, compiler=tool(box, compiler))
    box.write("log", "")
    process = box.start(shred.command([program], period=0.01, heap="false"))
    wait_until(shred.notes, "there is a note")
    process.communicate()
    [note] = shred.notes()
    assert "stack" in note and "unwind tables" in note
