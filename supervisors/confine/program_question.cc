#include "program_question.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "chaperone/descriptor.h"
#include "chaperone/errors.h"
#include "chaperone/text.h"
#include "paths.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr std::size_t kLongestReply = 4096;
constexpr std::size_t kLargestProgram = 256 << 20;

// The monitor reaps every child of its own, so a shell passes the status on.
constexpr const char* kScript = R"("$0" && printf '\0')";
constexpr int kCopyDescriptor = 3;

Error cannot(const std::string& what) {
  return Error{"cannot " + what + ": " + std::strerror(errno)};
}

Descriptor fileWith(const std::string& bytes) {
  Descriptor file(::memfd_create("chaperone", MFD_CLOEXEC));
  if (::pwrite(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    throw cannot("prepare for the program of --ask-with");
  }
  return file;
}

Value listOf(const std::vector<std::string>& texts) {
  Value list{.kind = Value::Kind::List};
  for (const std::string& text : texts) {
    list.fields.push_back({"", textValue(text)});
  }
  return list;
}

std::vector<char*> pointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

Answer answerIn(std::string reply) {
  if (reply.find('\0') != reply.size() - 1) {
    return Answer::No;
  }
  reply.erase(reply.find_last_not_of(std::string_view(" \t\r\n\0", 5)) + 1);
  if (reply == "once" || reply == "yes") {
    return Answer::Once;
  }
  if (reply == "run" || reply == "always") {
    return reply == "run" ? Answer::Run : Answer::Always;
  }
  return Answer::No;
}

class ProgramQuestion final : public Respondent {
 public:
  ProgramQuestion(std::string program, std::string start, std::vector<std::string> environment,
                  const FilePolicy& files)
      : program_(std::move(program)),
        start_(std::move(start)),
        environment_(std::move(environment)),
        files_(&files) {}

  void begin(RtIfc& runtime, const Question& question) override {
    const Descriptor input(fileWith(toJson(describe(question)) + "\n"));
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw cannot("make a pipe");
    }
    replies_ = Descriptor(ends[0]);
    start(input, Descriptor(ends[1]));
    reply_.clear();
    runtime.watchDescriptor(replies_.get());
  }

  std::optional<Answer> advance(RtIfc& /*runtime*/, bool hasInput) override {
    if (!hasInput) {
      return std::nullopt;
    }
    std::array<char, kLongestReply> piece{};
    const ssize_t count = ::read(replies_.get(), piece.data(), piece.size());
    reply_.append(piece.data(), count > 0 ? static_cast<std::size_t>(count) : 0);
    if (count <= 0 || reply_.ends_with('\0')) {
      group_ = 0;
      return answerIn(reply_);
    }
    return reply_.size() > kLongestReply ? std::optional(Answer::No) : std::nullopt;
  }

  void end(RtIfc& runtime) override {
    runtime.unwatchDescriptor(replies_.get());
    replies_.reset();
    if (group_ != 0) {
      ::kill(-std::exchange(group_, 0), SIGTERM);
    }
  }

 private:
  [[nodiscard]] Value describe(const Question& question) const {
    std::vector<std::string> rules;
    rules.reserve(question.rules.size());
    for (const Rule& rule : question.rules) {
      rules.push_back(rule.asLine("/"));
    }
    std::vector<std::string> answers{"once", "run", "always", "no"};
    std::erase(answers, question.profile.empty() ? "always" : "");
    return {.kind = Value::Kind::Object,
            .fields = {{"v", signedValue(1)},
                       {"pid", signedValue(question.pid)},
                       {"exe", textValue(question.program)},
                       {"directory", textValue(start_)},
                       {"syscall", textValue(std::string(callInfo(question.call).name))},
                       {"denials", listOf(question.messages())},
                       {"rules", listOf(rules)},
                       {"answers", listOf(answers)}}};
  }

  // An interpreter loads modules from beside a script, and from the working directory.
  [[nodiscard]] bool isExposed(const std::string& directory) const {
    return std::ranges::any_of(files_->writableTrees(),
                               [&](const std::string& tree) { return isWithin(directory, tree); });
  }

  void start(const Descriptor& input, const Descriptor& output) {
    const Descriptor copy = isExposed(parentOf(program_))
                                ? fileWith(readStart(program_, kLargestProgram))
                                : Descriptor();
    std::vector<std::string> words{"sh", "-c", kScript,
                                   copy ? "/proc/self/fd/" + toText(kCopyDescriptor) : program_};
    posix_spawn_file_actions_t actions{};
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addchdir_np(&actions, isExposed(start_) ? "/" : start_.c_str());
    ::posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
    if (copy) {
      ::posix_spawn_file_actions_adddup2(&actions, copy.get(), kCopyDescriptor);
    }
    ::posix_spawn_file_actions_addclosefrom_np(&actions, kCopyDescriptor + (copy ? 1 : 0));

    posix_spawnattr_t attributes{};
    sigset_t all;
    sigset_t none;
    sigfillset(&all);
    sigemptyset(&none);
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigdefault(&attributes, &all);
    ::posix_spawnattr_setsigmask(&attributes, &none);
    ::posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    const int error = ::posix_spawn(&group_, "/bin/sh", &actions, &attributes,
                                    pointersTo(words).data(), pointersTo(environment_).data());
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
    if (error != 0) {
      throw Error("cannot run " + program_ + ": " + std::strerror(error));
    }
  }

  std::string program_;
  std::string start_;
  std::vector<std::string> environment_;
  const FilePolicy* files_;
  Descriptor replies_;
  std::string reply_;
  int group_ = 0;  // while it runs
};

}  // namespace

std::string findAskingProgram(const std::string& name, const std::string& startDirectory) {
  const char* path = std::getenv("PATH");
  const bool isSearched = name.find('/') == std::string::npos && path != nullptr;
  for (const std::string& directory : splitAt(isSearched ? path : ".", ':')) {
    const std::optional<std::string> file =
        realPath(joinPath(joinPath(startDirectory, directory), name));
    if (file && !isDirectory(*file) && ::access(file->c_str(), X_OK) == 0) {
      return *file;
    }
  }
  throw Error("--ask-with " + name + ": there is no such program, or it may not be run; give " +
              "one file, with no arguments");
}

std::unique_ptr<Respondent> askProgram(const Setup& setup, const std::string& program,
                                       std::vector<std::string> environment,
                                       const FilePolicy& files) {
  return std::make_unique<ProgramQuestion>(program, setup.startDirectory(), std::move(environment),
                                           files);
}

}  // namespace confine
