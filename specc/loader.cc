#include "specc/loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "chaperone/errors.h"
#include "specc/bounds.h"
#include "specc/tree_builder.h"

namespace chaperone::specc {
namespace {

namespace fs = std::filesystem;

fs::path identityOf(const fs::path& file) {
  std::error_code error;
  return fs::weakly_canonical(file, error);
}

class Loader {
 public:
  Loader(Program& program, const std::vector<std::string>& searchPath, Diagnostics& diagnostics)
      : program_(&program), searchPath_(&searchPath), diagnostics_(&diagnostics) {}

  const Module& load(SourceFile source) {
    Module& module = program_->modules.emplace_back(Module{std::move(source)});
    const fs::path identity = identityOf(module.source.path());
    loaded_[identity] = nullptr;
    parse(*program_, module, *diagnostics_);
    for (const Name& name : module.importNames) {
      if (const Module* imported = import(module, name)) {
        module.imports.push_back(imported);
      }
    }
    loaded_[identity] = &module;
    return module;
  }

 private:
  const Module* import(const Module& importer, const Name& name) {
    std::vector<fs::path> directories{fs::path(importer.source.path()).parent_path()};
    directories.insert(directories.end(), searchPath_->begin(), searchPath_->end());
    for (const fs::path& directory : directories) {
      const fs::path file = directory / name.text;
      program_->dependencies.push_back(file);
      // A spec that is itself called linux.sup means the standard one.
      if (std::error_code error; fs::is_regular_file(file, error) &&
                                 identityOf(file) != identityOf(importer.source.path())) {
        return open(file, name.where);
      }
    }
    diagnostics_->error(name.where, fmt::format("cannot find '{}' to import{}", name.text,
                                                suggestFile(name.text, directories)));
    return nullptr;
  }

  const Module* open(const fs::path& file, const Location& where) {
    if (const auto known = loaded_.find(identityOf(file)); known != loaded_.end()) {
      if (known->second == nullptr) {
        diagnostics_->error(where, fmt::format("'{}' imports this file in turn", file.string()));
      }
      return known->second;
    }
    if (loaded_.size() == kMaxFiles) {
      diagnostics_->fatal(where, fmt::format("too many imports; the limit is {} files", kMaxFiles));
    }
    try {
      return &load(SourceFile::read(file));
    } catch (const Error& error) {
      diagnostics_->error(where, error.what());
      return nullptr;
    }
  }

  static std::string suggestFile(const std::string& name,
                                 const std::vector<fs::path>& directories) {
    std::vector<std::string> stems;
    for (const fs::path& directory : directories) {
      std::error_code error;
      for (const auto& entry : fs::directory_iterator(directory / ".", error)) {
        if (entry.path().extension() == ".sup" && entry.path().filename() != name) {
          stems.push_back(entry.path().stem());
        }
      }
    }
    return suggest(fs::path(name).stem().string(),
                   std::vector<std::string_view>(stems.begin(), stems.end()));
  }

  Program* program_;
  const std::vector<std::string>* searchPath_;
  Diagnostics* diagnostics_;
  std::map<fs::path, const Module*> loaded_;  // null while its imports are being loaded
};

}  // namespace

void load(Program& program, SourceFile spec, const std::vector<std::string>& searchPath,
          Diagnostics& diagnostics) {
  program.dependencies.push_back(spec.path());
  Loader(program, searchPath, diagnostics).load(std::move(spec));
}

}  // namespace chaperone::specc
