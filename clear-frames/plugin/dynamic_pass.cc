// Clears the three things that the frame's own clearing would miss or be late for: what alloca(3)
// and variable-length arrays took, frames that were skipped, and the variables of inlined
// functions.

#include "machine.h"
#include "passes.h"

namespace clear_frames {
namespace {

tree word(HOST_WIDE_INT value) { return build_int_cst(pointer_sized_int_node, value); }

tree operand(const char* constraint, tree value) {
  const auto size = static_cast<unsigned>(std::string(constraint).size() + 1);
  return build_tree_list(build_tree_list(NULL_TREE, build_string(size, constraint)), value);
}

using Operands = vec<tree, va_gc>*;

Operands listOf(std::initializer_list<tree> items) {
  Operands list = nullptr;
  for (tree item : items) {
    if (item != NULL_TREE) {
      vec_safe_push(list, item);
    }
  }
  return list;
}

gasm* addAsm(gimple_seq& code, const std::string& text, Operands outputs, Operands inputs,
             Operands clobbers) {
  gasm* statement = gimple_build_asm_vec(text.c_str(), inputs, outputs, clobbers, nullptr);
  gimple_asm_set_volatile(statement, true);
  gimple_seq_add_stmt(&code, statement);
  return statement;
}

// With no `end`, up to the stack pointer.
void addClearing(gimple_seq& code, tree start, tree end) {
  const RangeCode range = clearRange(end == NULL_TREE);
  const auto clobber = [](const char* name) {
    return name == nullptr
               ? NULL_TREE
               : build_tree_list(
                     NULL_TREE,
                     build_string(static_cast<unsigned>(std::string(name).size() + 1), name));
  };
  tree first = make_ssa_name(pointer_sized_int_node);
  tree second = make_ssa_name(pointer_sized_int_node);
  gasm* statement =
      addAsm(code, range.text,
             listOf({operand(range.startConstraint, first), operand(range.endConstraint, second)}),
             listOf({operand("0", start), operand("1", end != NULL_TREE ? end : word(0))}),
             listOf({clobber("memory"), clobber("cc"), clobber(range.clobbered)}));
  SSA_NAME_DEF_STMT(first) = statement;
  SSA_NAME_DEF_STMT(second) = statement;
}

void insertBefore(gimple* statement, gimple_seq code) {
  gimple_stmt_iterator place = gsi_for_stmt(statement);
  gsi_insert_seq_before(&place, code, GSI_SAME_STMT);
}

void insertAfter(gimple* statement, gimple_seq code) {
  if (!stmt_ends_bb_p(statement)) {
    gimple_stmt_iterator place = gsi_for_stmt(statement);
    gsi_insert_seq_after(&place, code, GSI_SAME_STMT);
  } else if (edge onwards = find_fallthru_edge(gimple_bb(statement)->succs)) {
    gsi_insert_seq_on_edge_immediate(onwards, code);
  }
}

// The bounds of all that the function has allocated on the stack, in two variables of its own.
class DynamicArea {
 public:
  DynamicArea() {
    gimple_seq code = nullptr;
    for (tree bound : {low_, high_}) {
      TREE_ADDRESSABLE(bound) = 1;
      gimple_seq_add_stmt(&code, gimple_build_assign(bound, word(bound == low_ ? -1 : 0)));
    }
    gsi_insert_seq_on_edge_immediate(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(cfun)), code);
  }

  void noteAllocation(gimple* call) const {
    constexpr HOST_WIDE_INT kAlignment = 16;
    constexpr HOST_WIDE_INT kPushedArguments = 256;  // which lie below it
    tree type = pointer_sized_int_node;
    gimple_seq code = nullptr;
    tree start = gimple_convert(&code, type, load(code, gimple_call_lhs(call)));
    tree end = gimple_build(&code, PLUS_EXPR, type, start,
                            gimple_convert(&code, type, gimple_call_arg(call, 0)));
    const auto widen = [&](tree bound, tree_code choice, tree address, HOST_WIDE_INT margin) {
      address = gimple_build(&code, PLUS_EXPR, type, address, word(margin));
      address = gimple_build(&code, BIT_AND_EXPR, type, address, word(-kAlignment));
      address = gimple_build(&code, choice, type, load(code, bound), address);
      gimple_seq_add_stmt(&code, gimple_build_assign(bound, address));
    };
    widen(low_, MIN_EXPR, start, -kPushedArguments);
    widen(high_, MAX_EXPR, end, kAlignment - 1);
    insertAfter(call, code);
  }

  void clearBefore(gimple* exit) const {
    gimple_seq code = nullptr;
    tree low = load(code, low_);
    addClearing(code, low, load(code, high_));
    insertBefore(exit, code);
  }

 private:
  static tree load(gimple_seq& code, tree from) {
    tree value = make_ssa_name(TYPE_MAIN_VARIANT(TREE_TYPE(from)));
    gimple_seq_add_stmt(&code, gimple_build_assign(value, unshare_expr(from)));
    return value;
  }

  tree low_ = create_tmp_var(pointer_sized_int_node, "dynamic_low");
  tree high_ = create_tmp_var(pointer_sized_int_node, "dynamic_high");
};

// See library/abandoned.h.
gimple_seq clearingOfSkippedFrames() {
  tree function = build_fn_decl("chaperoneAbandonedStack",
                                build_function_type_list(pointer_sized_int_node, NULL_TREE));
  DECL_ATTRIBUTES(function) = build_tree_list(get_identifier("leaf"), NULL_TREE);
  DECL_VISIBILITY_SPECIFIED(function) = 1;
  gcall* call = gimple_build_call(function, 0);
  gimple_call_set_lhs(call, make_ssa_name(pointer_sized_int_node));
  gimple_seq code = nullptr;
  gimple_seq_add_stmt(&code, call);
  addClearing(code, gimple_call_lhs(call), NULL_TREE);
  return code;
}

bool beginsCatch(const gimple* statement) {
  tree function = is_gimple_call(statement) ? gimple_call_fndecl(statement) : NULL_TREE;
  return function != NULL_TREE && DECL_NAME(function) != NULL_TREE &&
         id_equal(DECL_NAME(function), "__cxa_begin_catch");
}

bool isSetjmp(const gimple* statement) {
  if (!is_gimple_call(statement) || (gimple_call_flags(statement) & ECF_RETURNS_TWICE) == 0) {
    return false;
  }
  tree function = gimple_call_fndecl(statement);
  return function != NULL_TREE && DECL_NAME(function) != NULL_TREE &&
         std::string(IDENTIFIER_POINTER(DECL_NAME(function))).ends_with("setjmp");
}

bool endsInlinedVariable(const gimple* statement) {
  if (!gimple_clobber_p(statement, CLOBBER_EOL)) {
    return false;
  }
  tree variable = gimple_assign_lhs(statement);
  const gimple* last = last_stmt(gimple_bb(statement));
  return VAR_P(variable) && DECL_ABSTRACT_ORIGIN(variable) != NULL_TREE &&
         !is_global_var(variable) &&
         (AGGREGATE_TYPE_P(TREE_TYPE(variable)) || TREE_ADDRESSABLE(variable)) &&
         int_size_in_bytes(TREE_TYPE(variable)) > 0 && gimple_code(last) != GIMPLE_RETURN;
}

// The empty asm keeps the store, which nothing else reads.
gimple_seq clearingOf(tree variable) {
  TREE_ADDRESSABLE(variable) = 1;
  gimple_seq code = nullptr;
  tree bytes =
      build_array_type_nelts(unsigned_char_type_node, int_size_in_bytes(TREE_TYPE(variable)));
  const auto whole = [&] {
    return build2(MEM_REF, bytes, build_fold_addr_expr(variable),
                  build_int_cst(build_pointer_type(unsigned_char_type_node), 0));
  };
  gimple_seq_add_stmt(&code, gimple_build_assign(whole(), build_constructor(bytes, nullptr)));
  addAsm(code, "", nullptr, listOf({operand("m", whole())}), nullptr);
  return code;
}

std::vector<gimple*> allStatements() {
  std::vector<gimple*> all;
  basic_block block = nullptr;
  FOR_EACH_BB_FN(block, cfun) {
    for (gimple_stmt_iterator each = gsi_start_bb(block); !gsi_end_p(each); gsi_next(&each)) {
      all.push_back(gsi_stmt(each));
    }
  }
  return all;
}

class DynamicPass final : public gimple_opt_pass {
 public:
  DynamicPass()
      : gimple_opt_pass({.type = GIMPLE_PASS,
                         .name = "clear_dynamic",
                         .tv_id = TV_NONE,
                         .properties_required = PROP_cfg | PROP_ssa},
                        g) {}

  unsigned execute(function* current) override {
    const std::vector<gimple*> statements = allStatements();
    const auto allocates = [](const gimple* statement) {
      return gimple_alloca_call_p(statement) && gimple_call_lhs(statement) != NULL_TREE;
    };
    if (std::ranges::any_of(statements, allocates)) {
      const DynamicArea area;
      for (gimple* statement : statements) {
        if (allocates(statement)) {
          area.noteAllocation(statement);
        } else if (gimple_code(statement) == GIMPLE_RETURN) {
          area.clearBefore(statement);
        }
      }
    }
    for (gimple* statement : statements) {
      if (beginsCatch(statement)) {
        insertBefore(statement, clearingOfSkippedFrames());
      } else if (isSetjmp(statement)) {
        insertAfter(statement, clearingOfSkippedFrames());
      } else if (endsInlinedVariable(statement)) {
        insertBefore(statement, clearingOf(gimple_assign_lhs(statement)));
      }
    }
    mark_virtual_operands_for_renaming(current);
    return TODO_update_ssa_only_virtuals;
  }
};

}  // namespace

opt_pass* makeDynamicPass() { return new DynamicPass; }

}  // namespace clear_frames
