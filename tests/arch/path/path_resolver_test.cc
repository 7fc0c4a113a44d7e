#include "arch/linux/path/path_resolver.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <grp.h>
#include <gtest/gtest.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <climits>
#include <filesystem>
#include <map>
#include <random>
#include <sstream>
#include <thread>

#include "arch/linux/path/path_naming.h"
#include "tests/arch/forked_child.h"

namespace chaperone {
namespace {

namespace fs = std::filesystem;
using std::to_string;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int kFd = 200;  // open in the program only
constexpr uid_t kNobody = 65534;

void must(bool succeeded) {
  if (!succeeded) {
    throw std::system_error(errno, std::generic_category(), "set-up failed");
  }
}

void touch(const std::string& path) {
  must(static_cast<bool>(Descriptor(::open(path.c_str(), O_CREAT | O_WRONLY, 0644))));
}

void holdOpen(const std::string& path) {
  must(::dup2(Descriptor(::open(path.c_str(), O_PATH | O_NOFOLLOW)).get(), kFd) == kFd);
}

std::string describe(std::uint64_t device, std::uint64_t inode, const std::string& path) {
  return to_string(device) + ":" + to_string(inode) + " " + path;
}

// Requests are "FLAGS RESOLVE DIRECTORY NAME". The answer is -errno, or a descriptor that stays
// open until the next request.
void serveOpens(const TestChannel& channel) {
  Descriptor file;
  while (const std::optional<std::string> request = channel.receive()) {
    open_how how{};
    int directory = 0;
    std::string name;
    std::istringstream(*request) >> how.flags >> how.resolve >> directory >> name;
    how.mode = (how.flags & O_CREAT) != 0 ? 0644 : 0;
    file.reset();
    long fd = 0;
    do {
      fd = ::syscall(SYS_openat2, directory, name.c_str(), &how, sizeof how);
    } while (fd < 0 && errno == EAGAIN);
    channel.send(to_string(fd < 0 ? -errno : fd));
    file = Descriptor(static_cast<int>(fd));
  }
}

// A process with its own root, directory and descriptors, which opens names on request.
class Program {
 public:
  explicit Program(const std::function<void()>& setUp = [] {})
      : child_([&](const TestChannel& channel) {
          setUp();
          channel.send("ready");
          serveOpens(channel);
        }),
        state_(child_.receive()) {}

  [[nodiscard]] const std::string& state() const { return state_; }
  [[nodiscard]] int pid() const { return child_.pid(); }
  [[nodiscard]] Viewpoint viewpoint() const { return {pid(), pid()}; }

  [[nodiscard]] PathWalk walk(const PathQuery& query) const {
    EXPECT_EQ(state_, "ready");
    PathWalk walk = resolvePath(viewpoint(), query);
    const std::string root = "/proc/" + to_string(pid()) + "/root/";
    if (identifyFile(AT_FDCWD, root.c_str()) == identifyFile(AT_FDCWD, "/")) {
      expectSameByShortcuts(query, walk.resolution);
    }
    return walk;
  }

  void expectSameByShortcuts(const PathQuery& query, const Resolution& plain) const {
    const auto gist = [](const Resolution& found) {
      return std::tie(found.path, found.entry, found.facts.exists, found.facts.inode,
                      found.entryFacts.inode);
    };
    const Resolution exact = resolvePath({pid(), pid(), true}, query).resolution;
    const Resolution quick = resolvePath({pid(), pid(), true}, query, WalkNeeds::Name).resolution;
    EXPECT_EQ(exact.error, plain.error) << query.path;
    EXPECT_EQ(gist(exact), gist(plain)) << query.path;
    EXPECT_EQ(gist(quick), gist(plain)) << query.path;
  }
  [[nodiscard]] Resolution resolve(const std::string& path) const {
    return walk({.path = path}).resolution;
  }

  // Our link to the file that the kernel opens for `query`, or else its errno.
  [[nodiscard]] std::pair<std::string, int> open(const PathQuery& query, int flags) const {
    child_.send(to_string(flags | (query.followLast ? 0 : O_NOFOLLOW)) + " " +
                to_string(query.directoryIsRoot ? RESOLVE_IN_ROOT : 0) + " " +
                to_string(query.directory.value_or(AT_FDCWD)) + " " + std::string(query.path));
    const int fd = std::stoi(child_.receive());
    return {"/proc/" + to_string(pid()) + "/fd/" + to_string(fd), fd < 0 ? -fd : 0};
  }

 private:
  ForkedChild child_;
  std::string state_;
};

std::string describeLink(const std::string& link) {
  struct stat status{};
  must(::stat(link.c_str(), &status) == 0);
  return describe(status.st_dev, status.st_ino, fs::read_symlink(link));
}

// Returns the kernel's errno.
int expectSameAsKernel(const Program& program, const PathQuery& query) {
  SCOPED_TRACE(query.path);
  const auto [link, error] = program.open(query, O_PATH);
  const Resolution ours = program.walk(query).resolution;
  if (error == 0) {
    EXPECT_EQ(ours.error, 0);
    EXPECT_EQ(describe(ours.facts.device, ours.facts.inode, ours.path), describeLink(link));
  } else if (error == ELOOP) {
    EXPECT_EQ(ours.error, ELOOP);
  } else if (error == ENOTDIR && ours.error == 0) {
    // A trailing slash on a file is left to the kernel, whose errno depends on the call.
    EXPECT_TRUE(S_ISREG(ours.facts.mode));
  } else if (error != ENOENT) {
    EXPECT_EQ(ours.error, error);
  }
  return error;
}

class PathResolverTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "path_resolver_XXXXXX";
    ASSERT_NE(::mkdtemp(pattern.data()), nullptr);
    top_ = fs::canonical(pattern);
    fs::permissions(top_, fs::perms::all);
    fs::create_directories(at("dir/sub"));
    touch(at("dir/file"));
  }
  void TearDown() override { fs::remove_all(top_); }

  [[nodiscard]] const std::string& top() const { return top_; }
  [[nodiscard]] std::string at(const std::string& name) const { return top_ + "/" + name; }
  [[nodiscard]] Program programAtTop() const {
    return Program([this] { fs::current_path(top_); });
  }

 private:
  std::string top_;
};

// Runs `monitor` as an ordinary user and returns its answer.
std::string unprivileged(const std::function<std::string()>& monitor) {
  return ForkedChild([&](const TestChannel& channel) {
           if (::geteuid() == 0) {
             must(::setgroups(0, nullptr) == 0 && ::setgid(kNobody) == 0 && ::setuid(kNobody) == 0);
             must(::prctl(PR_SET_DUMPABLE, 1) == 0);
           }
           channel.send(monitor());
         })
      .receive();
}

std::string summary(const PathWalk& walk) {
  if (walk.resolution.error == 0) {
    return walk.resolution.path;
  }
  return (walk.monitorFailed ? "monitor " : "program ") + to_string(walk.resolution.error);
}

// Few names, so that random paths often lead somewhere.
class RandomTree {
 public:
  // Absolute names start with `prefix`, which is "" for a program whose root is `top`.
  RandomTree(unsigned seed, const std::string& top, std::string prefix)
      : random_(seed), prefix_(std::move(prefix)) {
    fs::create_directories(top + "/a/b");
    std::vector<std::string> directories{top, top + "/a", top + "/a/b"};
    for (int count = 0; count < 40; ++count) {
      const std::string entry = directories[pick(directories.size())] + "/" + name();
      if (fs::exists(fs::symlink_status(entry))) {
        continue;
      }
      if (pick(2) == 0) {
        fs::create_symlink(path(3), entry);
      } else if (pick(4) == 0) {
        touch(entry);
      } else {
        fs::create_directory(directories.emplace_back(entry));
      }
    }
  }

  std::size_t pick(std::size_t count) { return random_() % count; }

  std::string path(std::size_t maxComponents) {
    std::string text = pick(4) == 0 ? prefix_ + "/" : "";
    for (std::size_t left = 1 + pick(maxComponents); left > 0; --left) {
      const std::size_t kind = pick(10);
      text += kind < 2 ? ".." : (kind == 2 ? "." : name());
      text += std::string((left > 1 ? 1 : 0) + (pick(10) == 0 ? 1 : 0), '/');
    }
    return text;
  }

 private:
  std::string name() { return std::string(1, "abcd"[pick(4)]); }

  std::mt19937 random_;
  std::string prefix_;
};

// Where the kernel finds nothing, whatever it would create must be what was predicted.
void expectCreatesWhatWasResolved(const Program& program, const PathQuery& query,
                                  const std::string& top, int& created) {
  const Resolution ours = program.walk(query).resolution;
  if (ours.error != 0 || ours.facts.exists || !ours.path.starts_with(top + "/")) {
    return;
  }
  if (const auto [link, error] = program.open(query, O_CREAT | O_WRONLY); error == 0) {
    EXPECT_EQ(ours.path, fs::read_symlink(link)) << query.path;
    fs::remove(ours.path);
    ++created;
  }
}

void compareOnRandomTrees(const std::string& top, bool changeRoot) {
  std::map<int, int> outcomes;
  int created = 0;
  for (unsigned seed = 0; seed < 25 && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + to_string(seed));
    const std::string base = top + "/" + to_string(seed);
    RandomTree tree(seed, base, changeRoot ? "" : base);
    const Program program([&] {
      holdOpen(base + "/a");
      fs::current_path(base + "/a/b");
      must(!changeRoot || ::chroot(base.c_str()) == 0);
    });
    for (int round = 0; round < 200; ++round) {
      const std::string path = tree.path(5);
      PathQuery query{.path = path, .followLast = tree.pick(3) != 0};
      query.directory = tree.pick(2) == 0 ? std::optional(kFd) : std::nullopt;
      query.directoryIsRoot = tree.pick(5) == 0;
      const int error = expectSameAsKernel(program, query);
      ++outcomes[error];
      if (error == ENOENT) {
        expectCreatesWhatWasResolved(program, query, top, created);
      }
    }
  }
  EXPECT_GT(outcomes[0], 1000);
  EXPECT_GT(outcomes[ELOOP], 20);
  EXPECT_GT(outcomes[ENOTDIR], 20);
  EXPECT_GT(created, 100);
}

TEST_F(PathResolverTest, AgreesWithTheKernelOnRandomTrees) { compareOnRandomTrees(top(), false); }

TEST_F(PathResolverTest, AgreesWithTheKernelInsideAChroot) {
  if (Program([] { must(::chroot("/") == 0); }).state() != "ready") {
    GTEST_SKIP() << "chroot needs root";
  }
  compareOnRandomTrees(top(), true);
}

TEST_F(PathResolverTest, GivesTheEntryAndItsTarget) {
  fs::create_symlink("dir/file", at("second"));
  fs::create_symlink("second", at("first"));
  const Resolution found = programAtTop().resolve("first");
  EXPECT_EQ(found.path, at("dir/file"));
  EXPECT_TRUE(S_ISREG(found.facts.mode));
  EXPECT_EQ(found.facts.owner, ::geteuid());
  EXPECT_EQ(found.facts.links, 1U);
  EXPECT_EQ(found.entry, at("first"));
  EXPECT_TRUE(S_ISLNK(found.entryFacts.mode));
  EXPECT_EQ(found.entryFacts.size, 6U);
}

TEST_F(PathResolverTest, ATrailingSlashFollowsUnlessTheEntryIsMeant) {
  fs::create_symlink("dir", at("link"));
  const Program program = programAtTop();
  EXPECT_EQ(summary(program.walk({.path = "link/", .followLast = false})), at("dir"));
  EXPECT_EQ(summary(program.walk({.path = "link/", .followLast = false, .namesEntry = true})),
            at("link"));
}

TEST_F(PathResolverTest, TakesMissingComponentsAsEmptyDirectories) {
  fs::create_symlink("dir/new", at("dangling"));
  const Program program = programAtTop();
  EXPECT_EQ(summary(program.walk({.path = "no/./dangling"})), at("no/dangling"));
  EXPECT_EQ(summary(program.walk({.path = "no/such/../../dangling"})), at("dir/new"));
  EXPECT_FALSE(program.resolve("dangling").facts.exists);
  EXPECT_TRUE(program.resolve("dangling").entryFacts.exists);
  EXPECT_TRUE(program.resolve("no/..").facts.exists);
}

TEST_F(PathResolverTest, FollowsFortyLinksAndNoMore) {
  for (int link = 1; link <= 41; ++link) {
    fs::create_symlink(link == 1 ? "dir" : to_string(link - 1), at(to_string(link)));
  }
  const Program program = programAtTop();
  EXPECT_EQ(program.resolve("40").path, at("dir"));
  EXPECT_EQ(expectSameAsKernel(program, {.path = "41"}), ELOOP);
}

TEST_F(PathResolverTest, ReportsWhatTheKernelWouldRefuse) {
  const Program program = programAtTop();
  EXPECT_EQ(summary(program.walk({.path = ""})), "program " + to_string(ENOENT));
  EXPECT_EQ(summary(program.walk({.path = "x", .directory = kFd})), "program " + to_string(EBADF));
  EXPECT_EQ(expectSameAsKernel(program, {.path = "x", .directory = -5}), EBADF);
  EXPECT_EQ(expectSameAsKernel(program, {.path = top(), .directory = -5}), 0);
  EXPECT_EQ(expectSameAsKernel(program, {.path = std::string(300, 'x')}), ENAMETOOLONG);
  EXPECT_EQ(expectSameAsKernel(program, {.path = std::string(PATH_MAX, '/')}), ENAMETOOLONG);
  EXPECT_EQ(program.resolve("dir/file/x/y").error, ENOTDIR);
  EXPECT_EQ(program.resolve("dir/file/x/y").path, at("dir/file/x/y"));
}

TEST_F(PathResolverTest, AnEmptyNameIsTheDescriptorEvenIfThatIsALink) {
  fs::create_symlink("dir", at("link"));
  const Program program([&] { holdOpen(at("link")); });
  const PathWalk walk = program.walk({.path = "", .directory = kFd, .emptyNamesDirectory = true});
  EXPECT_EQ(summary(walk), at("link"));
  EXPECT_TRUE(S_ISLNK(walk.resolution.facts.mode));
  EXPECT_THAT(walk.descriptorOwners, ElementsAre(program.pid()));
  EXPECT_THAT(program.walk({.path = "/", .directory = kFd}).descriptorOwners, IsEmpty());
}

TEST_F(PathResolverTest, ProcSelfAndMagicLinksAreTheProgramsOwn) {
  const Program program([&] {
    std::array<int, 2> ends{};
    must(::pipe(ends.data()) == 0 && ::dup2(ends[1], STDOUT_FILENO) == STDOUT_FILENO);
    holdOpen(at("dir"));
    fs::current_path(at("dir/sub"));
  });
  for (const char* path :
       {"/proc/self", "/proc/self/status", "/proc/thread-self/stat", "/proc/mounts", "/dev/stdout",
        "/proc/self/cwd/../file", "/proc/self/root/..", "/proc/self/exe", "/proc/self/ns/mnt",
        "/dev/fd/200/file", "/proc/thread-self/fd/200/..", "/proc/self/../self/fd/1"}) {
    EXPECT_EQ(expectSameAsKernel(program, {.path = path}), 0);
    EXPECT_EQ(expectSameAsKernel(program, {.path = path, .followLast = false}), 0);
  }
  EXPECT_THAT(program.resolve("/dev/stdout").path, ::testing::StartsWith("pipe:["));
  EXPECT_EQ(program.resolve("/dev/stdout/x").error, ENOTDIR);
  EXPECT_THAT(program.walk({.path = "/dev/fd/200"}).descriptorOwners, ElementsAre(program.pid()));
}

TEST_F(PathResolverTest, AThreadHasItsOwnDirectory) {
  const ForkedChild child([&](const TestChannel& channel) {
    fs::current_path(top());
    std::thread([&] {
      must(::unshare(CLONE_FS) == 0);
      fs::current_path(at("dir"));
      channel.send(to_string(::gettid()));
      serveOpens(channel);
    }).join();
  });
  const Viewpoint thread{child.pid(), std::stoi(child.receive())};
  EXPECT_EQ(summary(resolvePath(thread, {.path = "."})), at("dir"));
  EXPECT_EQ(summary(resolvePath(thread, {.path = "/proc/self/cwd"})), top());
  const PathWalk own = resolvePath(thread, {.path = "/proc/thread-self/cwd"});
  EXPECT_EQ(summary(own), at("dir"));
  EXPECT_THAT(own.descriptorOwners, ElementsAre(thread.tid));
}

TEST_F(PathResolverTest, AMissingNameOnProcfsIsAnError) {
  const Program program;
  EXPECT_EQ(program.resolve("/dev/fd/200").error, ENOENT);
  EXPECT_EQ(program.resolve("/proc/self/fd/200/../../status").error, ENOENT);
}

TEST_F(PathResolverTest, NeverFollowsTheMonitorsLinks) {
  const std::string monitor = "/proc/" + to_string(::getpid());
  const Program program([&] { holdOpen(monitor + "/ns"); });
  const std::string refused = "program " + to_string(EACCES);
  for (const std::string& link : std::vector<std::string>{
           "/cwd", "/root/etc", "/exe", "/fd/1", "/task/" + to_string(::gettid()) + "/fd/1"}) {
    EXPECT_EQ(summary(program.walk({.path = monitor + link})), refused) << link;
  }
  EXPECT_EQ(summary(program.walk({.path = "mnt", .directory = kFd})), refused);
}

TEST_F(PathResolverTest, UnderstandsTheProcfsOfANestedPidNamespace) {
  fs::create_directory(at("proc"));
  const ForkedChild child([&](const TestChannel& channel) {
    must(::unshare(CLONE_NEWNS | CLONE_NEWPID) == 0);
    must(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0);
    if (const int init = ::fork(); init != 0) {
      ::waitpid(init, nullptr, 0);
      return;
    }
    must(::mount("proc", at("proc").c_str(), "proc", 0, nullptr) == 0);
    holdOpen(at("dir/file"));
    channel.send(fs::read_symlink("/proc/self").string());
    serveOpens(channel);
  });
  int pid = 0;
  if (!(std::istringstream(child.receive()) >> pid)) {
    GTEST_SKIP() << "a PID namespace with its own procfs needs root";
  }
  const Viewpoint init{pid, pid};
  EXPECT_EQ(summary(resolvePath(init, {.path = at("proc/thread-self")})), at("proc/1/task/1"));
  EXPECT_EQ(summary(resolvePath(init, {.path = "/proc/self"})), "/proc/" + to_string(pid));

  const Viewpoint outsider{child.pid(), child.pid()};
  EXPECT_EQ(summary(resolvePath(outsider, {.path = at("proc/self")})),
            "program " + to_string(ENOENT));
  for (const PathWalk& walk : {resolvePath(init, {.path = at("proc/self/fd/200")}),
                               resolvePath(outsider, {.path = at("proc/1/fd/200")})}) {
    EXPECT_EQ(summary(walk), at("dir/file"));
    EXPECT_THAT(walk.descriptorOwners, ElementsAre(pid));
  }
}

TEST_F(PathResolverTest, KnowsTheMonitorOnASecondProcfsAndMountsOnTheRoot) {
  fs::create_directory(at("proc"));
  const Program program([&] {
    must(::unshare(CLONE_NEWNS) == 0);
    must(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0);
    must(::mount("proc", at("proc").c_str(), "proc", 0, nullptr) == 0);
    must(::chroot(top().c_str()) == 0);
    must(::mount("/dir", "/", nullptr, MS_BIND, nullptr) == 0);
  });
  if (program.state() != "ready") {
    GTEST_SKIP() << "mounting needs root";
  }
  EXPECT_EQ(program.resolve("/proc/" + to_string(::getpid()) + "/cwd").error, EACCES);
  for (const char* path : {"/proc/self/status", "/dir/file", "/../file", "/../../sub/../../file"}) {
    EXPECT_EQ(expectSameAsKernel(program, {.path = path}), 0);
  }
}

TEST_F(PathResolverTest, TheDeletedMarkNeitherHidesNorForgesAName) {
  touch(at("x (deleted)"));
  const Program marked([&] { holdOpen(at("x (deleted)")); });
  EXPECT_EQ(marked.resolve("/dev/fd/200").path, at("x (deleted)"));
  EXPECT_EQ(descriptorPath(marked.viewpoint(), kFd), at("x (deleted)"));

  touch(at("x"));
  fs::create_hard_link(at("x"), at("other"));
  const Program unlinked([&] { holdOpen(at("x")); });
  for (const char* name : {"x", "other"}) {
    fs::remove(at(name));
    EXPECT_EQ(unlinked.resolve("/dev/fd/200").path, at("x"));
    EXPECT_EQ(descriptorPath(unlinked.viewpoint(), kFd), at("x"));
  }

  fs::remove(at("x (deleted)"));
  EXPECT_EQ(descriptorPath(marked.viewpoint(), kFd), at("x (deleted)"));
}

TEST_F(PathResolverTest, WalksOutOfADeletedDirectory) {
  const Program program([&] { fs::current_path(at("dir/sub")); });
  fs::remove(at("dir/sub"));
  EXPECT_EQ(summary(program.walk({.path = "x"})), at("dir/sub/x"));
  EXPECT_EQ(absolutePath(program.viewpoint(), {.path = "x"}), at("dir/sub/x"));
  EXPECT_EQ(expectSameAsKernel(program, {.path = "../file"}), 0);
}

TEST_F(PathResolverTest, AMemfdDoesNotPassForAPath) {
  const Program program([] { must(::dup2(::memfd_create("/../etc/x", 0), kFd) == kFd); });
  EXPECT_EQ(program.resolve("/dev/fd/200").path, "memfd:/../etc/x");
}

TEST_F(PathResolverTest, NamesFilesDeeperThanPathMax) {
  const std::string component(200, 'd');
  constexpr int kDepth = 25;
  const Program program([&] {
    fs::current_path(top());
    for (int level = 0; level < kDepth; ++level) {
      must(::mkdir(component.c_str(), 0755) == 0 && ::chdir(component.c_str()) == 0);
    }
    touch("file");
    holdOpen("file");
  });
  std::string deep = top();
  for (int level = 0; level < kDepth; ++level) {
    deep += "/" + component;
  }
  EXPECT_EQ(summary(program.walk({.path = "../" + component + "/file"})), deep + "/file");
  EXPECT_EQ(summary(program.walk({.path = "/dev/fd/200"})), deep + "/file");
  EXPECT_EQ(absolutePath(program.viewpoint(), {.path = "file"}), deep + "/file");
  EXPECT_EQ(descriptorPath(program.viewpoint(), kFd), deep + "/file");

  // Not every remove_all() copes with such a depth.
  fs::rename(deep.substr(0, top().size() + kDepth / 2 * (component.size() + 1)), at("half"));
}

TEST_F(PathResolverTest, AnUnsearchableAncestorDoesNotMatter) {
  const std::string answers = unprivileged([&] {
    fs::create_directories(at("closed/open"));
    const Program program([&] { fs::current_path(at("closed/open")); });
    fs::permissions(at("closed"), fs::perms::none);
    std::string both = summary(program.walk({.path = "new"})) + ", " +
                       summary(program.walk({.path = at("closed/open/new")}));
    fs::permissions(at("closed"), fs::perms::owner_all);
    return both;
  });
  EXPECT_EQ(answers, at("closed/open/new") + ", program " + to_string(EACCES));
}

TEST_F(PathResolverTest, OnlyAbsoluteNamesWorkForANonDumpableProgram) {
  const auto ask = [](const std::function<std::string(const Program&)>& question) {
    return unprivileged(
        [&] { return question(Program([] { must(::prctl(PR_SET_DUMPABLE, 0) == 0); })); });
  };
  const auto resolve = [&](const std::string& path) {
    return ask([&](const Program& program) { return summary(program.walk({.path = path})); });
  };
  EXPECT_EQ(resolve(at("dir/sub/../file")), at("dir/file"));
  EXPECT_EQ(resolve("file"), "monitor " + to_string(EACCES));
  EXPECT_EQ(resolve("/dev/stdout"), "monitor " + to_string(EACCES));
  EXPECT_THAT(ask([](const Program& program) { return descriptorPath(program.viewpoint(), 1); }),
              ::testing::HasSubstr("Permission denied"));
}

TEST_F(PathResolverTest, DoesNotLendOurRootToAProgramThatCouldChangeItsOwn) {
  const std::string answer = unprivileged([&] {
    const Program program(
        [] { must(::unshare(CLONE_NEWUSER) == 0 && ::prctl(PR_SET_DUMPABLE, 0) == 0); });
    return program.state() == "ready" ? summary(program.walk({.path = top()})) : "";
  });
  if (answer.empty()) {
    GTEST_SKIP() << "user namespaces are not available";
  }
  EXPECT_EQ(answer, "monitor " + to_string(EACCES));
}

TEST_F(PathResolverTest, BlamesTheMonitorForRunningOutOfDescriptors) {
  const std::string answer = unprivileged([&] {
    const Program program;
    // UndefinedBehaviorSanitizer needs a pipe the first time that it checks a type, so the
    // exception is thrown once while there are descriptors.
    const Viewpoint viewpoint = program.viewpoint();
    resolvePath(viewpoint, {.path = ""});
    const rlimit none{};
    must(::setrlimit(RLIMIT_NOFILE, &none) == 0);
    return summary(resolvePath(viewpoint, {.path = "/"}));
  });
  EXPECT_EQ(answer, "monitor " + to_string(EMFILE));
}

TEST_F(PathResolverTest, AbsolutePathWalksOnlyForDotDot) {
  fs::create_symlink("dir/sub", at("link"));
  const Program program = programAtTop();
  EXPECT_EQ(absolutePath(program.viewpoint(), {.path = "./link//x"}), at("link/x"));
  EXPECT_EQ(absolutePath(program.viewpoint(), {.path = "link/../x"}), at("dir/x"));
  EXPECT_EQ(absolutePath(program.viewpoint(), {.path = "/x"}), "/x");
  EXPECT_EQ(absolutePath(program.viewpoint(), {.path = "/x", .directoryIsRoot = true}), at("x"));
  EXPECT_EQ(descriptorPath(program.viewpoint(), kFd), "");
}

}  // namespace
}  // namespace chaperone
