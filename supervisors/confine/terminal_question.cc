// The command shares the terminal on which we ask about it. So while a question is open, every call
// that could read it, write to it or set it waits, and the question first undoes what the command
// may have done to it before.

#include "terminal_question.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/ttydefaults.h>
#include <termios.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <set>

#include "chaperone/descriptor.h"
#include "chaperone/text.h"
#include "paths.h"
#include "proc_facts.h"

namespace confine {
namespace {

using namespace chaperone;
using Clock = std::chrono::steady_clock;

// Long enough for a terminal's replies to the command's queries, and for a pipeline to drain.
constexpr std::chrono::milliseconds kSilence{150};

// Ends an unfinished escape sequence; then the usual character set, attributes, wrapping and
// margins; shows held-back output and the cursor; and erases what lies below.
constexpr std::string_view kPlainModes =
    "\x18\x1b\\\x0f\x1b(B\x1b[0m\x1b[?7h\x1b[4l\x1b[?2026l\x1b[?25h"
    "\x1b"
    "7\x1b[?69l\x1b[r\x1b"
    "8\r\n\x1b[J";

// Not from the palette, which the command could have set to one colour.
constexpr std::string_view kStandOut = "\x1b[38;2;0;0;0m\x1b[48;2;255;236;170m";
constexpr std::string_view kUsual = "\x1b[0m";

// The question itself must stay on the screen.
constexpr std::size_t kLongestLine = 600;

Subscription streamCalls() {
  return parseCallList(
      "read,readv,preadv2,write,writev,pwritev2,pwrite64,pwritev,sendfile,splice,tee,vmsplice,"
      "copy_file_range,ioctl,io_submit");
}

// Numbered as in proc_pid_stat(5); 0 if it cannot be read.
int statField(int pid, std::size_t number) {
  const std::string text = readProc(pid, "stat");
  const std::vector<std::string> fields = splitAt(text.substr(text.rfind(')') + 1), ' ');
  return number - 2 < fields.size() ? parseNumber(fields[number - 2], INT_MAX).value_or(0) : 0;
}

std::string textOf(const Question& question, bool isPlain) {
  std::vector<std::string> lines;
  for (const std::string& message : question.messages()) {
    lines.push_back(nameOf(question.program) + "[" + toText(question.pid) + "] " + message);
  }
  std::string options;
  for (const Rule& rule : question.rules) {
    options += " " + rule.asOption();
  }
  lines.emplace_back("  o  allow it once");
  lines.push_back("  r  allow it for this run" + (options.empty() ? "" : ", as with" + options));
  if (!question.profile.empty()) {
    lines.push_back("  a  always: add that to " + question.profile);
  }
  lines.emplace_back("  n  no");
  std::string text;
  for (const std::string& line : lines) {
    const std::size_t half = kLongestLine / 2;
    const std::string shown =
        printable(line.size() <= kLongestLine
                      ? line
                      : line.substr(0, half) + "[...]" + line.substr(line.size() - half));
    text.append(isPlain ? "" : kStandOut)
        .append("chaperone: " + shown)
        .append(isPlain ? "" : kUsual);
    text += "\n";
  }
  return text;
}

class TerminalQuestion final : public Respondent {
 public:
  TerminalQuestion(Descriptor terminal, const std::vector<int>& streams)
      : terminal_(std::move(terminal)) {
    ::ioctl(terminal_.get(), TIOCGDEV, &device_);
    const char* kind = std::getenv("TERM");
    isPlain_ = kind != nullptr && std::string_view(kind) == "dumb";
    for (const int fd : streams) {
      if (struct stat status{}; ::fstat(fd, &status) == 0 &&
                                (::fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY &&
                                !S_ISCHR(status.st_mode)) {
        outputs_.emplace(status.st_dev, status.st_ino);
      }
    }
  }

  void begin(RtIfc& runtime, const Question& question) override {
    runtime.watchInTree(streamCalls());
    text_ = textOf(question, isPlain_);
    offersAlways_ = !question.profile.empty();
    stage_ = Stage::Away;
  }

  std::optional<Answer> advance(RtIfc& runtime, bool hasInput) override {
    if (!isInForeground()) {
      // What is typed now is meant for the shell.
      runtime.unwatchDescriptor(terminal_.get());
      stage_ = Stage::Away;
    } else if (stage_ == Stage::Away) {
      return takeOver() ? std::nullopt : std::optional(Answer::No);
    } else if (stage_ == Stage::Listening) {
      awaitSilence(runtime);
    } else if (hasInput) {
      return readAnswer();
    }
    return std::nullopt;
  }

  void end(RtIfc& runtime) override {
    runtime.unwatchDescriptor(terminal_.get());
    if (stage_ == Stage::Asking && !hasAnswer_) {
      say("\nchaperone: the question is withdrawn\n");
    }
    if (stage_ != Stage::Away && modes_) {
      ::tcflush(terminal_.get(), TCIFLUSH);
      ::tcsetattr(terminal_.get(), TCSANOW, &*modes_);
    }
    modes_.reset();
    hasAnswer_ = false;
  }

  // A pipe or a file of the command's may be on its way to the screen too, as through tee(1).
  [[nodiscard]] bool isDisturbedBy(RtIfc& runtime, const Call& call) const override try {
    static const Subscription kCalls = streamCalls();
    if (!kCalls.has(call.id())) {
      return false;
    }
    for (std::size_t i = 0; i < call.info().args.size(); ++i) {
      if (call.info().args[i].meaning != IntMeaning::Descriptor) {
        continue;
      }
      call.arg<Integer>(i).lockVal();
      const OpenFile file = runtime.descriptor(static_cast<int>(call.value(i)));
      if (outputs_.contains({file.facts.device, file.facts.inode}) ||
          (S_ISCHR(file.facts.mode) && mayBeTerminal(file.path))) {
        return true;
      }
    }
    return call.id() == Sys::io_submit;
  } catch (const ArgumentError&) {
    return true;
  }

  void noteProcess(int pid) override {
    constexpr std::size_t kGroupField = 5;
    constexpr std::size_t kSessionField = 6;
    if (groups_.empty()) {
      command_ = pid;
      session_ = statField(pid, kSessionField);
      groups_.insert(statField(pid, kGroupField));
    }
    groups_.insert(pid);
  }

 private:
  enum class Stage : std::uint8_t { Away, Listening, Asking };

  // A device's name may be that of another mount, or gone.
  [[nodiscard]] bool mayBeTerminal(const std::string& path) const {
    const std::optional<struct stat> status = statusOf(path);
    return !status || !S_ISCHR(status->st_mode) || status->st_rdev == device_ ||
           path == "/dev/tty" || path == "/dev/tty0" || path == "/dev/console";
  }

  // Only a member of its session can ask the terminal itself.
  [[nodiscard]] bool isInForeground() const {
    constexpr std::size_t kTerminalField = 7;
    constexpr std::size_t kForegroundField = 8;
    for (const int member : {session_, command_}) {
      if (member != 0 && static_cast<unsigned>(statField(member, kTerminalField)) == device_) {
        return groups_.contains(statField(member, kForegroundField));
      }
    }
    return true;
  }

  bool takeOver() {
    termios modes{};
    if (::tcgetattr(terminal_.get(), &modes) != 0) {
      return false;
    }
    modes_ = modes_.value_or(modes);
    setModes(ISIG);
    ::tcflow(terminal_.get(), TCOOFF);
    ::tcflow(terminal_.get(), TCOON);
    stage_ = Stage::Listening;
    silentSince_ = Clock::now();
    return true;
  }

  void setModes(tcflag_t local) const {
    termios modes = modes_.value_or(termios{});
    modes.c_iflag = (modes.c_iflag & IUTF8) | ICRNL;
    modes.c_oflag = OPOST | ONLCR;
    modes.c_lflag = local;
    std::ranges::fill(modes.c_cc, _POSIX_VDISABLE);
    modes.c_cc[VINTR] = CINTR;
    modes.c_cc[VEOF] = CEOF;
    modes.c_cc[VERASE] = CERASE;
    modes.c_cc[VKILL] = CKILL;
    modes.c_cc[VMIN] = 1;
    ::tcsetattr(terminal_.get(), TCSANOW, &modes);
  }

  void awaitSilence(RtIfc& runtime) {
    if (int count = 0; ::ioctl(terminal_.get(), FIONREAD, &count) == 0 && count > 0) {
      silentSince_ = Clock::now();
      ::tcflush(terminal_.get(), TCIFLUSH);
    }
    if (Clock::now() - silentSince_ < kSilence) {
      return;
    }
    setModes(ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL);
    ::tcflush(terminal_.get(), TCIFLUSH);
    say(std::string(isPlain_ ? "\n" : kPlainModes) + text_ + prompt());
    stage_ = Stage::Asking;
    runtime.watchDescriptor(terminal_.get());
  }

  [[nodiscard]] std::string prompt() const {
    return std::string("chaperone: type o, r") + (offersAlways_ ? ", a" : "") +
           " or n, then Enter: ";
  }

  // A whole line, so that neither a stray key nor a reply of the terminal's is one.
  std::optional<Answer> readAnswer() {
    constexpr std::size_t kLineSize = 4096;
    std::string line(kLineSize, '\0');
    const ssize_t count = ::read(terminal_.get(), line.data(), line.size());
    if (count < 0 && errno == EAGAIN) {
      return std::nullopt;
    }
    line.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    std::ranges::transform(line, line.begin(), [](unsigned char c) { return std::tolower(c); });
    std::erase(line, ' ');
    const auto is = [&](const std::string& word) {
      return line == word + "\n" || line == word.substr(0, 1) + "\n";
    };
    hasAnswer_ = true;
    if (is("once") || is("yes")) {
      return Answer::Once;
    }
    if (is("run") || (is("always") && offersAlways_)) {
      return is("run") ? Answer::Run : Answer::Always;
    }
    if (is("no") || count <= 0) {
      return Answer::No;
    }
    hasAnswer_ = false;
    say(prompt());
    return std::nullopt;
  }

  // The command may have made a description that we share non-blocking.
  void say(std::string_view text) const {
    while (!text.empty()) {
      const ssize_t count = ::write(terminal_.get(), text.data(), text.size());
      pollfd outlet{terminal_.get(), POLLOUT, 0};
      if (count < 0 && (errno != EAGAIN || ::poll(&outlet, 1, -1) < 0)) {
        return;
      }
      text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
  }

  Descriptor terminal_;
  unsigned device_ = 0;
  bool isPlain_ = false;
  std::set<std::pair<std::uint64_t, std::uint64_t>> outputs_;  // by device and inode
  int command_ = 0;
  int session_ = 0;
  std::set<int> groups_;  // any that the tree can have

  Stage stage_ = Stage::Away;
  std::optional<termios> modes_;  // the command's
  Clock::time_point silentSince_;
  std::string text_;
  bool offersAlways_ = false;
  bool hasAnswer_ = false;
};

}  // namespace

std::unique_ptr<Respondent> askOnTerminal(Setup& setup, int terminal) {
  for (const int fd : {terminal, STDIN_FILENO, STDERR_FILENO}) {
    if (::isatty(fd) != 0 && (::fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR) {
      setup.laterEntries().add(streamCalls());
      return std::make_unique<TerminalQuestion>(
          Descriptor(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)),
          setup.launch().keptDescriptors.value_or(std::vector<int>()));
    }
  }
  throw Error("--ask needs a terminal; without one, use --ask-with PROGRAM");
}

}  // namespace confine
