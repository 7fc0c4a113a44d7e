#include "report/log_reader.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "chaperone/errors.h"
#include "runtime/base/progress.h"

namespace chaperone::report {
namespace {

constexpr std::size_t kChunkSize = 256 << 10;
constexpr std::size_t kLongestLine = 64 << 20;

class LineParser {
 public:
  LineParser(const std::string& name, const std::function<void(const Entry&)>& visit)
      : name_(&name), visit_(&visit) {}

  void take(std::string_view line, bool isWhole) {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    ++lines_;
    line.remove_prefix(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) {
      return;
    }
    if (const std::optional<Entry> entry = parse(line, isWhole)) {
      hasEvents_ = true;
      (*visit_)(*entry);
    }
  }

  [[nodiscard]] std::uint64_t lines() const { return lines_; }

  [[nodiscard]] std::vector<std::string> remarks() const {
    if (!hasEvents_ && badLines_ > 0) {
      throw Error(
          fmt::format("{} is no log: {}; write one with 'chaperone run -s audit --log FILE'",
                      *name_, firstFault_));
    }
    std::vector<std::string> remarks;
    if (badLines_ > 0) {
      remarks.push_back(badLines_ == 1 ? "left out " + firstFault_
                                       : fmt::format("left out {} lines; the first is {}",
                                                     badLines_, firstFault_));
    }
    if (isCut_) {
      remarks.emplace_back("the last line is cut, and was left out");
    }
    return remarks;
  }

 private:
  std::optional<Entry> parse(std::string_view line, bool isWhole) {
    constexpr std::uint64_t kMostBadLinesAtStart = 100;
    std::string fault = "it is not JSON";
    simdjson::dom::element event;
    if (parser_.parse(line.data(), line.size(), false).get(event) == simdjson::SUCCESS) {
      try {
        Entry entry = Entry::of(event);
        entry.line = line;
        return entry;
      } catch (const Error& error) {
        fault = error.what();
      }
    } else if (!isWhole && (hasEvents_ || line.starts_with('{'))) {
      isCut_ = true;
      return std::nullopt;
    }
    if (badLines_++ == 0) {
      firstFault_ = fmt::format("line {}, since {}", lines_, fault);
    }
    if (!hasEvents_ && badLines_ > kMostBadLinesAtStart) {
      std::ignore = remarks();
    }
    return std::nullopt;
  }

  const std::string* name_;
  const std::function<void(const Entry&)>* visit_;
  simdjson::dom::parser parser_;
  std::uint64_t lines_ = 0;
  std::uint64_t badLines_ = 0;
  std::string firstFault_;
  bool hasEvents_ = false;
  bool isCut_ = false;
};

}  // namespace

std::vector<std::string> readLog(int fd, const std::string& name,
                                 const std::function<void(const Entry&)>& visit) {
  struct stat status{};
  const bool hasSize = ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
  Progress progress(hasSize ? "reading the log" : "lines read",
                    hasSize ? static_cast<std::uint64_t>(status.st_size) : 0);
  LineParser parser(name, visit);
  std::string buffer;
  std::size_t held = 0;
  for (std::uint64_t done = 0;; progress.show(hasSize ? done : parser.lines())) {
    // The parser reads a little beyond a line's end.
    buffer.resize(std::max(buffer.size(), held + kChunkSize + simdjson::SIMDJSON_PADDING));
    const ssize_t count = ::read(fd, &buffer[held], kChunkSize);
    if (count < 0) {
      throw Error(fmt::format("cannot read {}: {}", name, std::strerror(errno)));
    }
    if (count == 0) {
      parser.take({buffer.data(), held}, false);
      return parser.remarks();
    }
    done += static_cast<std::uint64_t>(count);
    const std::string_view text(buffer.data(), held + static_cast<std::size_t>(count));
    std::size_t begin = 0;
    for (std::size_t end = text.find('\n', held); end != std::string_view::npos;
         end = text.find('\n', begin)) {
      parser.take(text.substr(begin, end - begin), true);
      begin = end + 1;
    }
    held = text.size() - begin;
    if (held > kLongestLine) {
      throw Error(
          fmt::format("line {} of {} is over the limit of 64 MiB", parser.lines() + 1, name));
    }
    if (begin > 0) {
      std::memmove(buffer.data(), &buffer[begin], held);
    }
  }
}

}  // namespace chaperone::report
