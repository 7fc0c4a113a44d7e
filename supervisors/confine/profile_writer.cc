#include "profile_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <tuple>
#include <utility>

#include "chaperone/errors.h"
#include "chaperone/rule_file.h"
#include "paths.h"

namespace confine {
namespace {

// In the order of Word.
constexpr auto kHeadings = std::to_array<std::string_view>({
    "Files and trees to read",
    "Files and trees that it read",
    "Directories to list",
    "Directories that it only listed",
    "Files and trees to change, and sockets",
    "Files and trees that it made or changed",
    "Temporary names; these never open a file that is there already",
    "Kept as they are",
    "Kept safe to use",
    "Kept from it",
    "But not these",
    "Other profiles",
    "Where it connected",
    "Where it listened",
    "What you share with it",
    "Its home directory",
    "Its environment",
    "Inherited descriptors",
    "Its time",
    "Its memory",
    "Its processes",
});

chaperone::Error cannotWrite(const std::string& file) {
  return chaperone::Error{"cannot write the profile " + file + ": " + std::strerror(errno)};
}

// The program's text must not end the comment.
std::string asComment(const std::string& text) {
  const std::string quoted = chaperone::quoteField(text);
  return "# " + (quoted.starts_with('"') ? quoted.substr(1, quoted.size() - 2) : quoted) + "\n";
}

}  // namespace

ProfileWriter::ProfileWriter(std::string file, std::string_view origin,
                             const std::vector<std::string>& command)
    : file_(std::move(file)), home_(homeDirectory()) {
  constexpr std::size_t kShown = 70;
  std::string words;
  for (const std::string& word : command) {
    words += " " + word;
  }
  heading_ = asComment(std::string(origin) + ":" + words.substr(0, kShown) +
                       (words.size() > kShown ? "..." : ""));

  const auto status = statusOf(file_);
  if (status && S_ISREG(status->st_mode) && status->st_size > 0) {
    earlier_ = readProfile(file_);
    const std::string text = readStart(file_, chaperone::kMaxRuleFileSize);
    if (text.find('\0') != std::string::npos) {
      throw chaperone::Error("cannot add to " + file_ + ", which is UTF-16; save it as UTF-8");
    }
    for (const std::string& line : splitAt(text, '\n')) {
      lines_.insert(line + "\n");
    }
    for (const Rule& rule : earlier_) {
      lines_.insert(rule.asLine(home_) + "\n");
    }
    heading_.insert(0, text.ends_with('\n') ? "\n" : "\n\n");
  }
  // A new file is made only at the end, so a command that cannot start leaves none.
  fd_ = status ? ::open(file_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (fd_ < 0 && (errno != ENOENT || ::access(parentOf(file_).c_str(), W_OK) != 0)) {
    throw cannotWrite(file_);
  }
}

ProfileWriter::~ProfileWriter() { ::close(fd_); }

void ProfileWriter::add(const std::vector<Rule>& rules, const std::vector<std::string>& remarks) {
  std::string text;
  std::optional<Word> last;
  for (const Rule& rule : rules) {
    if (const std::string line = rule.asLine(home_) + "\n"; lines_.insert(line).second) {
      if (std::exchange(last, rule.word) != rule.word) {
        text.append("\n# ").append(kHeadings.at(static_cast<std::size_t>(rule.word))).append("\n");
      }
      text += line;
    }
  }
  bool isFirst = true;
  for (const std::string& remark : remarks) {
    if (const std::string line = asComment("Not granted: " + remark); lines_.insert(line).second) {
      text += (std::exchange(isFirst, false) ? "\n" : "") + line;
    }
  }
  if (text.empty() && fd_ >= 0) {
    return;
  }
  text = std::exchange(heading_, {}) +
         (text.empty() ? "# It needs no more than the default.\n" : text);
  if (fd_ < 0) {
    fd_ = ::open(file_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, DEFFILEMODE);
  }
  if (fd_ < 0) {
    throw cannotWrite(file_);
  }
  // Half a line could grant more than the whole, so a failed write is taken back.
  const off_t before = ::lseek(fd_, 0, SEEK_END);
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t count = ::write(fd_, rest.data(), rest.size());
    if (count <= 0) {
      const int cause = errno;
      std::ignore = ::ftruncate(fd_, before);
      errno = cause;
      throw cannotWrite(file_);
    }
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
}

}  // namespace confine
