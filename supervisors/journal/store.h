#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "chaperone/descriptor.h"
#include "history.h"
#include "witness.h"

namespace journal {

// A journal's directory: its log, and the contents that it has saved.
class Store {
 public:
  enum class Purpose : std::uint8_t { Run, Undo, Look };

  // A run needs a journal with nothing left to undo, and makes one if there is none. Throws Error.
  Store(const std::string& directory, Purpose purpose);

  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] const std::string& path() const { return path_; }  // with no links
  [[nodiscard]] const Witness* witness() const { return witness_ ? &*witness_ : nullptr; }

  // The history takes it at once, and the log at the next flush().
  void add(const Record& record);

  // Throws Failure; what was not written waits for the next time.
  void flush();

  // Ends any step that is under way, by what the disk shows.
  void settleStep();

  void beginPeriod(const std::string& directory);

  // Seals each file that undo would touch. It does as much as it can.
  void endPeriod();

  // Leaves a journal with nothing in it.
  void clear();

  // Where a file's contents are kept: a copy, and a further name of the file itself.
  [[nodiscard]] std::string copyOf(Id file) const;
  [[nodiscard]] std::string linkTo(Id file) const { return copyOf(file) + ".link"; }
  void dropContents(Id file) const;

 private:
  void openDirectory(const std::string& directory);
  void lock() const;
  void read();
  void seal(Id node);

  Purpose purpose_;
  std::string path_;
  chaperone::Descriptor directory_;
  chaperone::Descriptor log_;
  chaperone::Descriptor clock_;
  off_t size_ = 0;
  off_t reserved_ = 0;
  std::string unwritten_;
  History history_;
  std::optional<Witness> witness_;
};

}  // namespace journal
