#include "store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "failure.h"
#include "place.h"

namespace journal {
namespace {

namespace fs = std::filesystem;
using chaperone::Descriptor;
using chaperone::Error;

constexpr std::string_view kMark = "chaperone-journal ";
constexpr std::string_view kHeading = "chaperone-journal 1\n";
constexpr off_t kLeastReserve = 16 << 10;

}  // namespace

Store::Store(const std::string& directory, Purpose purpose) : purpose_(purpose) {
  openDirectory(directory);
  const int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK |
                    (purpose == Purpose::Look ? O_RDONLY : O_RDWR) |
                    (purpose == Purpose::Run ? O_CREAT : 0);
  log_ = Descriptor(::openat(directory_.get(), "log", flags, S_IRUSR | S_IWUSR));
  if (!log_) {
    throw Failure("open the journal in " + directory);
  }
  if (purpose != Purpose::Look) {
    lock();
  }
  read();
  clock_ = Descriptor(::openat(directory_.get(), "clock", flags, S_IRUSR | S_IWUSR));
  settleStep();
  if (!history_.periods().empty() && !history_.periods().back().end) {
    Status status{};
    must(::fstat(clock_.get(), &status), "tell when the journal's run ended");
    add(Record("cut", toNanoseconds(status.st_mtim)));
  }
  if (purpose == Purpose::Run && history_.hasChanges()) {
    throw Error("the journal " + directory + " holds the changes of an earlier run; undo them, " +
                "remove it to keep them, or name another directory");
  }
  if (purpose == Purpose::Run) {
    clear();
  }
}

void Store::openDirectory(const std::string& directory) {
  std::error_code error;
  if (purpose_ == Purpose::Run && ::mkdir(directory.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    throw Failure("make the journal " + directory);
  }
  directory_ = Descriptor(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  Status status{};
  if (!directory_ || ::fstat(directory_.get(), &status) != 0) {
    throw Failure("open the journal " + directory);
  }
  path_ = fs::canonical(directory);
  if (status.st_uid != ::geteuid()) {
    throw Error("the journal " + directory + " belongs to another user");
  }
  if (purpose_ == Purpose::Run && fs::is_empty(path_, error)) {
    must(::fchmod(directory_.get(), S_IRWXU), "make the journal private");
  } else if (!fs::is_regular_file(path_ + "/log", error)) {
    throw Error(directory + (purpose_ == Purpose::Run ? " holds other files; a journal needs a "
                                                        "new or empty directory"
                                                      : " is no journal"));
  } else if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    throw Error(directory + " is open to other users, and so is not taken for a journal; if it " +
                "is one, use chmod 700");
  }
}

// The monitor may outlive its command by a moment, and a witness the monitor.
void Store::lock() const {
  constexpr useconds_t kPause = 2000;
  constexpr int kMostPauses = 1500;
  for (int pause = 0; ::flock(log_.get(), LOCK_EX | LOCK_NB) != 0; ++pause) {
    if (errno != EWOULDBLOCK) {
      throw Failure("lock the journal " + path_);
    }
    if (pause == kMostPauses) {
      throw Error("the journal " + path_ + " is in use by a run or an undo that has not ended");
    }
    ::usleep(kPause);
  }
}

// A last line without its end was never acted on, and the next record takes its place.
void Store::read() {
  constexpr std::size_t kPieceSize = 64 << 10;
  std::string text;
  std::string piece(kPieceSize, '\0');
  std::size_t lines = 0;
  while (const ssize_t count =
             must(::read(log_.get(), piece.data(), piece.size()), "read the journal")) {
    text.append(piece, 0, static_cast<std::size_t>(count));
    if (size_ == 0 && !text.starts_with(kHeading) && !kHeading.starts_with(text)) {
      throw Error(path_ + (text.starts_with(kMark) ? " is a journal of a later release than this"
                                                   : " is no journal"));
    }
    std::size_t begin = 0;
    for (std::size_t end = text.find('\n'); end != std::string::npos;
         end = text.find('\n', begin)) {
      try {
        if (++lines > 1) {
          history_.apply(Record::parse(std::string_view(text).substr(begin, end - begin)));
        }
      } catch (const Error& error) {
        throw Error("line " + std::to_string(lines) + " of " + path_ +
                    "/log is damaged: " + error.what());
      }
      begin = end + 1;
    }
    size_ += static_cast<off_t>(begin);
    text.erase(0, begin);
  }
}

void Store::add(const Record& record) {
  history_.apply(record);
  unwritten_ += record.line();
}

// A run sets room aside, so that an undo can keep its record on a disk that the run has filled.
void Store::flush() {
  if (const off_t needed = size_ + std::ssize(unwritten_);
      purpose_ == Purpose::Run && (3 * needed) + kLeastReserve > reserved_) {
    const off_t wanted = (4 * needed) + (2 * kLeastReserve);
    if (::fallocate(log_.get(), FALLOC_FL_KEEP_SIZE, 0, wanted) != 0 && errno != EOPNOTSUPP) {
      throw Failure("write the journal");
    }
    reserved_ = wanted;
  }
  while (!unwritten_.empty()) {
    const ssize_t count = must(::pwrite(log_.get(), unwritten_.data(), unwritten_.size(), size_),
                               "write the journal");
    size_ += count;
    unwritten_.erase(0, static_cast<std::size_t>(count));
  }
}

void Store::settleStep() {
  const std::optional<Step> step = history_.step();
  if (!step) {
    return;
  }
  const std::optional<Status> status =
      Place(history_, history_[step->node].spot.value_or(step->target)).status();
  const bool isDone = step->kind == Step::Kind::Revive ? status.has_value()
                                                       : !status || status->st_ino != step->inode;
  add(Record(isDone ? "done" : "failed"));
}

void Store::beginPeriod(const std::string& directory) {
  flush();
  witness_.emplace(clock_, log_);
  // All that came before a run counts as its own, so it need not wait.
  add(Record("start", purpose_ == Purpose::Run ? 0 : awaitNextTick(), directory));
  flush();
}

void Store::seal(Id node) try {
  const Node& entry = history_[node];
  const File* file = history_.fileOf(node);
  if (!history_.isChanged(node) && (file == nullptr || file->entryChanges <= 0)) {
    return;
  }
  const Place place(history_, entry.spot.value_or(Spot{kRoot, "."}));
  const std::string path = entry.spot ? place.path() : linkTo(entry.file.value_or(0));
  if (const std::optional<Status> status = statusOf(path)) {
    add(Record("seal", node, toNanoseconds(status->st_ctim), status->st_ino,
               digestOf(path, *status)));
  }
} catch (const Failure&) {
  return;  // its time will have to tell
}

void Store::endPeriod() {
  settleStep();
  for (Id node = 0; node < history_.nodes().size(); ++node) {
    seal(node);
  }
  add(Record("end", awaitNextTick()));
  purpose_ = Purpose::Undo;  // which may use the room that was set aside
  flush();
  witness_.reset();
  ::flock(log_.get(), LOCK_UN);
}

void Store::clear() {
  must(::ftruncate(log_.get(), 0), "empty the journal");
  witness_.reset();
  size_ = reserved_ = 0;
  history_ = {};
  unwritten_ = kHeading;
  fs::remove_all(path_ + "/saved");
  if (purpose_ == Purpose::Run) {
    must(::mkdirat(directory_.get(), "saved", S_IRWXU), "write the journal");
  }
  flush();
}

std::string Store::copyOf(Id file) const {
  return "/proc/self/fd/" + std::to_string(directory_.get()) + "/saved/" + std::to_string(file);
}

void Store::dropContents(Id file) const {
  ::unlink(copyOf(file).c_str());
  ::unlink(linkTo(file).c_str());
}

}  // namespace journal
