// Defers each change of directory until a byte comes through a FIFO: 'y' allows it, others deny it.

#include <fcntl.h>

#include <deque>
#include <map>

#include "chaperone/chaperone.h"
#include "chaperone/descriptor.h"

namespace {

using namespace chaperone;

class Turnstile final : public SupIfc {
 public:
  static constexpr std::array kParameters{
      Parameter{"fifo", "answers", "where the bytes come from"}};

  void configure(Setup& setup) override {
    state_->fifo = Descriptor(::open(setup.text("fifo").c_str(), O_RDWR | O_CLOEXEC));
  }

  void onExec() override { watchDescriptor(state_->fifo.get()); }

  void chdir_entry(Path& path) override {
    path.lockFile();
    const std::string& name = path.resolved();
    if (const auto answer = state_->answers.extract(tid()); !answer) {
      state_->waiting.push_back(tid());
      log("waiting for {}", name);
      defer();
    } else if (answer.mapped() != 'y') {
      abort(EACCES, "refused");
    }
  }

  void onReadable(int fd) override {
    if (char byte = 0; ::read(fd, &byte, 1) == 1 && !state_->waiting.empty()) {
      state_->answers[state_->waiting.front()] = byte;
      wake(state_->waiting.front());
      state_->waiting.pop_front();
    }
  }

 private:
  struct State {
    Descriptor fifo;
    std::deque<int> waiting;
    std::map<int, char> answers;
  };

  Shared<State> state_;
};

}  // namespace

CHAPERONE_SUPERVISOR(Turnstile, "turnstile", "defers chdir")
