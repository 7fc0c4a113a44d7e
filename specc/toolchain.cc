#include "specc/toolchain.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <ranges>

#include "chaperone/errors.h"
#include "runtime/base/text_file.h"
#include "specc/child_process.h"
#include "specc/make_rule.h"
#include "specc/whole_file.h"

namespace chaperone::specc {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t kMaxLibrarySize = std::size_t{256} << 20;

Words split(const char* text, char separator) {
  Words words;
  for (const auto word :
       std::views::split(std::string_view(text != nullptr ? text : ""), separator)) {
    if (!word.empty()) {
      words.emplace_back(word.begin(), word.end());
    }
  }
  return words;
}

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A relative directory on the PATH would let the working directory supply the compiler.
bool findProgram(std::string& name) {
  if (name.find('/') != std::string::npos) {
    return ::access(name.c_str(), X_OK) == 0;
  }
  const char* path = std::getenv("PATH");
  for (const std::string& directory : split(path != nullptr ? path : "/usr/bin:/bin", ':')) {
    if (std::string file = fmt::format("{}/{}", directory, name);
        file.starts_with('/') && ::access(file.c_str(), X_OK) == 0) {
      name = std::move(file);
      return true;
    }
  }
  return false;
}

Words findCompiler() {
  if (Words chosen = split(std::getenv("CXX"), ' '); !chosen.empty()) {
    if (!findProgram(chosen.front())) {
      throw Error(
          fmt::format("no C++ compiler: CXX names '{}', which cannot be run", chosen.front()));
    }
    return chosen;
  }
  for (std::string name : {"g++", "c++", "clang++"}) {
    if (findProgram(name)) {
      return {name};
    }
  }
  throw Error(
      "no C++ compiler is on the PATH, and a spec needs one; install g++, set CXX, or use a .so "
      "that specc has built elsewhere");
}

// A request to end reaches the compiler too, and takes effect here once we have cleared up.
class EndingPutOff {
 public:
  EndingPutOff() {
    sigset_t endings;
    sigemptyset(&endings);
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
      sigaddset(&endings, signal);
    }
    ::sigprocmask(SIG_BLOCK, &endings, &before_);
  }
  EndingPutOff(const EndingPutOff&) = delete;
  EndingPutOff& operator=(const EndingPutOff&) = delete;
  ~EndingPutOff() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

class ScratchDirectory {
 public:
  ScratchDirectory() {
    const char* chosen = std::getenv("TMPDIR");
    for (const char* parent : {chosen != nullptr && *chosen == '/' ? chosen : "/tmp", "/tmp"}) {
      path_ = fmt::format("{}/specc-XXXXXX", parent);
      if (::mkdtemp(path_.data()) != nullptr) {
        return;
      }
    }
    throw Error(
        fmt::format("cannot make a directory in /tmp: {}; set TMPDIR", std::strerror(errno)));
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string file(std::string_view name) const {
    return fmt::format("{}/{}", path_, name);
  }

 private:
  EndingPutOff ending_;
  std::string path_;
};

// So that no name can pass for an option, or for a file of options.
std::string asOperand(const std::string& path) {
  return path.starts_with('/') ? path : "./" + path;
}

}  // namespace

Library buildLibrary(const Translation& translation, const BuildRequest& request) {
  const Words compiler = findCompiler();
  const ScratchDirectory scratch;
  writeWholeFile(scratch.file("spec.cc"), translation.source);
  writeWholeFile(scratch.file("helpers.h"),
                 "#include <chaperone/spec_values.h>\n" + translation.helperDeclarations);
  // The compiler ignores -I for a directory of its own. With -isystem it would move /usr/include
  // ahead of the C++ library, whose #include_next then finds nothing.
  Words compile = joined(compiler, {"-std=c++20", "-fPIC", "-fvisibility=hidden", "-pipe", "-c",
                                    "-I" + asOperand(request.headers)});

  // The runtime does the spec's heavy work, so optimising its own code would only cost time.
  std::deque<ChildProcess> jobs;
  Words objects{scratch.file("spec.o")};
  jobs.emplace_back(joined(compile, {"-O0", "-w", scratch.file("spec.cc"), "-o", objects[0]}),
                    STDERR_FILENO);
  for (const std::string& directory : request.includeDirectories) {
    compile.push_back("-I" + asOperand(directory));
  }
  for (const std::string& helper : request.helpers) {
    objects.push_back(scratch.file(fmt::format("helper{}.o", objects.size())));
    jobs.emplace_back(
        joined(compile, {"-O2", "-include", scratch.file("helpers.h"), "-MMD", "-MF",
                         objects.back() + ".d", asOperand(helper), "-o", objects.back()}),
        STDERR_FILENO);
  }

  Library library;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (!jobs[i].wait()) {
      throw Error(i == 0 ? fmt::format("{} failed; it must support C++20", compiler.front())
                         : fmt::format("{} does not compile", request.helpers[i - 1]));
    }
    if (i > 0) {
      library.inputs =
          joined(library.inputs, readMakeRule(readWholeFile(objects[i] + ".d", kMaxLibrarySize)));
    }
  }
  std::erase(library.inputs, scratch.file("helpers.h"));

  const Words link = joined(
      joined(compiler, {"-shared", "-Wl,--as-needed", "-o", scratch.file("spec.so")}), objects);
  if (!ChildProcess(link, STDERR_FILENO).wait()) {
    throw Error(request.helpers.empty()
                    ? "linking failed"
                    : "linking failed; define each extern function once, in 'namespace helper', as "
                      "--emit-cpp declares it");
  }
  library.image = readWholeFile(scratch.file("spec.so"), kMaxLibrarySize);
  return library;
}

}  // namespace chaperone::specc
