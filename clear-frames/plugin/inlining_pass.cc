// GCC marks the end of no volatile variable or variable-length array, so an inlined one could not
// be cleared in time.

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
      if (VAR_P(variable) && !is_global_var(variable) &&
          (TREE_THIS_VOLATILE(variable) ||
           variably_modified_type_p(TREE_TYPE(variable), NULL_TREE))) {
        DECL_UNINLINABLE(current->decl) = 1;
      }
    }
    return 0;
  }
};

}  // namespace

opt_pass* makeInliningPass() { return new InliningPass; }

}  // namespace clear_frames
