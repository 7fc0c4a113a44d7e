#pragma once

#include "chaperone/descriptor.h"

namespace journal {

// A process that notes when we were killed, so that undo can tell later work from ours. It keeps
// the time of a file a little ahead while we live, in case it is killed with us.
class Witness {
 public:
  // It holds `lock` until it has done. Throws Failure.
  Witness(const chaperone::Descriptor& clock, const chaperone::Descriptor& lock);
  Witness(const Witness&) = delete;
  Witness(Witness&&) = delete;
  Witness& operator=(const Witness&) = delete;
  Witness& operator=(Witness&&) = delete;
  ~Witness();

  // These die with us, but may first finish a call.
  void addProcess(int pid) const { tell(pid); }
  void removeProcess(int pid) const { tell(-pid); }

 private:
  void tell(int news) const;

  chaperone::Descriptor pipe_;
  int pid_ = 0;
};

}  // namespace journal
