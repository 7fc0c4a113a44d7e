#include "runtime/log/event_log.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <thread>
#include <vector>

#include "chaperone/descriptor.h"
#include "tests/runtime/error_of.h"
#include "tests/runtime/scratch_directory.h"

namespace chaperone {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

std::ptrdiff_t countLines(const std::string& text) { return std::ranges::count(text, '\n'); }

std::string readToEnd(const Descriptor& fd) {
  std::string bytes;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = ::read(fd.get(), chunk.data(), chunk.size())) > 0;) {
    bytes.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

// Standard error is a pipe for the length of a test.
class EventLogTest : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    reader_ = Descriptor(ends[0]);
    ::dup2(Descriptor(ends[1]).get(), STDERR_FILENO);
  }
  void TearDown() override { restore(); }

  void restore() { ::dup2(original_.get(), STDERR_FILENO); }
  std::string standardError() {
    restore();
    return readToEnd(reader_);
  }

  const Record allowed_{.action = Action::Allow, .message = "routine"};
  ScratchDirectory scratch_;
  Descriptor original_{::dup(STDERR_FILENO)};
  Descriptor reader_;
  std::vector<std::string> syslog_;
  EventLog::SystemLog toSyslog_ = [this](std::string_view line) { syslog_.emplace_back(line); };
};

TEST_F(EventLogTest, StandardErrorGetsReadableLinesAtOnce) {
  EventLog log(std::nullopt);
  log.write(allowed_);
  EXPECT_EQ(standardError(), "chaperone: routine\n");
  EXPECT_EQ(log.descriptor(), -1);
  EXPECT_FALSE(log.wantsRewrites());
}

TEST_F(EventLogTest, WaitsForANonBlockingStream) {
  ::fcntl(STDERR_FILENO, F_SETFL, O_NONBLOCK);
  std::string received;
  std::thread reader([&] { received = readToEnd(reader_); });
  const std::string message(1 << 20, 'x');
  EventLog(std::nullopt).write({.message = message});
  restore();
  reader.join();
  EXPECT_TRUE(received == "chaperone: " + message + "\n");
}

TEST_F(EventLogTest, ABrokenStreamRaisesNoSignal) {
  reader_.reset();
  EventLog(std::nullopt).write(allowed_);
  sigset_t pending;
  sigpending(&pending);
  EXPECT_EQ(sigismember(&pending, SIGPIPE), 0);
}

TEST_F(EventLogTest, LeavesAloneWhatTakesTheNumberOfAClosedStream) {
  const Descriptor pipe(::dup(STDERR_FILENO));
  ::close(STDERR_FILENO);
  EventLog log(std::nullopt);
  EXPECT_GT(EventLog(scratch_ / "log").descriptor(), STDERR_FILENO);
  ::dup2(pipe.get(), STDERR_FILENO);
  log.write(allowed_);
  ::fcntl(reader_.get(), F_SETFL, O_NONBLOCK);
  EXPECT_EQ(standardError(), "");
}

TEST_F(EventLogTest, AFileIsPrivateAndAppendedTo) {
  EventLog(scratch_ / "log").write(allowed_);
  EventLog log(scratch_ / "log");
  log.write({});
  EXPECT_EQ(countLines(scratch_.read("log")), 2);
  struct stat status{};
  ASSERT_EQ(::fstat(log.descriptor(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777U, 0600U);
  EXPECT_EQ(::fcntl(log.descriptor(), F_GETFD), FD_CLOEXEC);
  EXPECT_TRUE(log.wantsRewrites());
}

TEST_F(EventLogTest, SaysWhyAFileCannotBeOpened) {
  EXPECT_EQ(errorOf([] { return EventLog("/no/log"); }),
            "cannot open the log file '/no/log': No such file or directory");
}

TEST_F(EventLogTest, OnlyAllowRecordsWait) {
  EventLog log(scratch_ / "log");
  log.write(allowed_);
  EXPECT_EQ(scratch_.read("log"), "");
  ASSERT_TRUE(log.flushDeadline());
  EXPECT_LE(*log.flushDeadline(), EventLog::Clock::now() + EventLog::kBufferTime);

  log.write({.action = Action::Deny});
  EXPECT_EQ(countLines(scratch_.read("log")), 2);
  EXPECT_FALSE(log.flushDeadline());

  log.write({.action = Action::Allow, .message = std::string(EventLog::kBufferSize, 'x')});
  EXPECT_EQ(countLines(scratch_.read("log")), 3);
}

TEST_F(EventLogTest, AFullFileEndsWithAWholeLineAndNothingIsLost) {
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{.rlim_cur = 300, .rlim_max = before.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &small), 0);
  EventLog log(scratch_ / "log");
  for (int i = 0; i < 5; ++i) {
    log.write(allowed_);
  }
  log.flush();
  log.write(allowed_);
  ::setrlimit(RLIMIT_FSIZE, &before);

  const std::string file = scratch_.read("log");
  const std::string stream = standardError();
  EXPECT_THAT(file, EndsWith("}\n"));
  EXPECT_EQ(countLines(file), 2);
  EXPECT_THAT(stream, StartsWith("chaperone: cannot write to the log file"));
  EXPECT_THAT(stream, HasSubstr("File too large; the remaining events follow here\n{\"v\":1,"));
  EXPECT_EQ(countLines(stream), 1 + 4);
}

TEST_F(EventLogTest, ReleasedStreamsEndAndSyslogTakesOver) {
  EventLog log("/dev/stderr", toSyslog_);
  log.write(allowed_);
  log.releaseStreams();
  log.write({.message = "later"});
  EXPECT_EQ(countLines(readToEnd(reader_)), 1);
  EXPECT_THAT(syslog_, ElementsAre(EndsWith(R"("message":"later"})")));
}

TEST_F(EventLogTest, AFileOutlivesTheStreams) {
  EventLog log(scratch_ / "log", toSyslog_);
  log.releaseStreams();
  log.write({.message = "later"});
  EXPECT_THAT(scratch_.read("log"), HasSubstr("later"));
  EXPECT_TRUE(syslog_.empty());
}

}  // namespace
}  // namespace chaperone
