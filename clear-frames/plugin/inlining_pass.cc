// GCC marks the end of no volatile variable, so an inlined one could not be cleared in time.

#include "passes.h"

namespace clear_frames {
namespace {

class InliningPass final : public gimple_opt_pass {
 public:
  InliningPass()
      : gimple_opt_pass({.type = GIMPLE_PASS, .name = "clear_apart", .tv_id = TV_NONE}, g) {}

  unsigned execute(function* current) override {
    if (lookup_attribute("always_inline", DECL_ATTRIBUTES(current->decl)) != NULL_TREE) {
      return 0;
    }
    for (tree variable : current->local_decls) {
      if (VAR_P(variable) && TREE_THIS_VOLATILE(variable) && !is_global_var(variable)) {
        DECL_UNINLINABLE(current->decl) = 1;
      }
    }
    return 0;
  }
};

}  // namespace

opt_pass* makeInliningPass() {
  return new InliningPass;
}  // NOLINT(cppcoreguidelines-owning-memory): GCC's

}  // namespace clear_frames
