#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "chaperone/errors.h"
#include "runtime/base/printable.h"
#include "specc/front_end.h"
#include "specc/input_record.h"
#include "specc/make_rule.h"
#include "specc/options.h"
#include "specc/toolchain.h"
#include "specc/whole_file.h"

namespace chaperone::specc {
namespace {

namespace fs = std::filesystem;
using Goal = Options::Goal;

fs::path installedFile(std::string_view name) {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / name;
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
}

void writeOutput(const std::string& path, std::string_view bytes, const Inputs& inputs) {
  for (const auto& [input, text] : inputs) {
    if (std::error_code absent; fs::equivalent(path, input, absent)) {
      throw Error(fmt::format("{} is an input; choose another name with -o", path));
    }
  }
  replaceFile(path, bytes);
}

// The texts that were parsed, not those that the files may hold by now.
Inputs inputsOf(const Program& program) {
  Inputs inputs;
  for (const Module& module : program.modules) {
    inputs.emplace(fs::absolute(module.source.path()), module.source.text());
  }
  for (const std::string& probed : program.dependencies) {
    if (!inputs.contains(fs::absolute(probed))) {
      inputs.emplace(fs::absolute(probed), readInput(probed));
    }
  }
  return inputs;
}

std::vector<std::string> helpersOf(const Options& options, const Translation& translation) {
  if (!options.helpers.empty() || translation.helperDeclarations.empty()) {
    return options.helpers;
  }
  return {fs::path(options.spec).replace_extension(".cc")};
}

std::string libraryName(const Options& options) {
  const std::string usual = fs::path(options.spec).filename().replace_extension(".so");
  return options.output.empty() ? usual : options.output;
}

void build(const Options& options, const Translation& translation, Inputs inputs) {
  const std::vector<std::string> helpers = helpersOf(options, translation);
  if (helpers != options.helpers && !fs::exists(helpers.front())) {
    throw Error(fmt::format("{} calls extern functions, but has no helper; write them in {}",
                            options.spec, helpers.front()));
  }
  const auto record = [&](const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      if (!inputs.emplace(fs::absolute(file), readInput(file)).first->second) {
        throw Error(fmt::format("cannot read {}: no such file", file));
      }
    }
  };
  record(helpers);
  Library library =
      buildLibrary(translation, {helpers, installedFile("include"), options.includeDirectories});
  record(library.inputs);
  if (options.goal == Goal::CacheEntry) {
    print(withRecord(std::move(library.image), inputs));
  } else {
    writeOutput(libraryName(options), library.image, inputs);
  }
}

void writeDependencies(const Options& options, const Inputs& inputs) {
  std::vector<std::string> files;
  for (const auto& [path, text] : inputs) {
    if (text) {
      files.push_back(path);
    }
  }
  const std::string target = libraryName(options);
  if (std::error_code absent; fs::equivalent(options.dependencyFile, target, absent)) {
    throw Error(fmt::format("{} is the output; choose another name with --depfile", target));
  }
  writeOutput(options.dependencyFile, writeMakeRule(target, files), inputs);
}

bool run(const Options& options) {
  if (options.goal >= Goal::Help) {
    print(options.goal == Goal::Help ? usage() : "specc " CHAPERONE_VERSION "\n");
    return true;
  }
  std::vector<std::string> searchPath = options.includeDirectories;
  searchPath.push_back(installedFile("share/chaperone/interfaces"));
  const FrontEnd spec(SourceFile::read(options.spec), searchPath);
  std::ignore = std::fputs(spec.diagnostics().render().c_str(), stderr);
  if (spec.diagnostics().hasErrors() || options.goal == Goal::Check) {
    return !spec.diagnostics().hasErrors();
  }

  const Translation translation = spec.translate();
  const Inputs inputs = inputsOf(spec.program());
  // No output may replace a helper, even where it is not read.
  Inputs spared = inputs;
  for (const std::string& helper : helpersOf(options, translation)) {
    spared.emplace(fs::absolute(helper), std::nullopt);
  }
  if (options.goal != Goal::Cpp) {
    build(options, translation, inputs);
  } else if (options.output.empty()) {
    print(translation.source);
  } else {
    writeOutput(options.output, translation.source, spared);
  }
  if (!options.dependencyFile.empty()) {
    writeDependencies(options, spared);
  }
  return true;
}

}  // namespace
}  // namespace chaperone::specc

int main(int argc, char** argv) {
  using namespace chaperone;
  try {
    const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    return specc::run(specc::parseOptions(words)) ? 0 : 1;
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "specc: %s\n", printable(error.what()).c_str());
    return 1;
  }
}
