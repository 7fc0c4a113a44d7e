// SPDX-License-Identifier: GPL-2.0-or-later

#include "instrument.h"

#include <pub_tool_machine.h>

#include "shadow.h"

// `guard` may be null.
static void addNote(IRSB* out, Bool writes, IRExpr* address, Int size, IRExpr* guard) {
  IRDirty* call =
      unsafeIRDirty_0_N(2, writes ? "noteWrite" : "noteRead",
                        VG_(fnptr_to_fnentry)(writes ? (void*)noteWrite : (void*)noteRead),
                        mkIRExprVec_2(address, mkIRExpr_HWord((HWord)size)));
  call->guard = guard != NULL ? guard : call->guard;
  addStmtToIRSB(out, IRStmt_Dirty(call));
}

static Int sizeOf(const IRSB* code, const IRExpr* value) {
  return sizeofIRType(typeOfIRExpr(code->tyenv, value));
}

static void addNotes(IRSB* out, const IRStmt* statement) {
  if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Load) {
    const IRExpr* load = statement->Ist.WrTmp.data;
    addNote(out, False, load->Iex.Load.addr, sizeofIRType(load->Iex.Load.ty), NULL);
  } else if (statement->tag == Ist_Store) {
    addNote(out, True, statement->Ist.Store.addr, sizeOf(out, statement->Ist.Store.data), NULL);
  } else if (statement->tag == Ist_StoreG) {
    const IRStoreG* store = statement->Ist.StoreG.details;
    addNote(out, True, store->addr, sizeOf(out, store->data), store->guard);
  } else if (statement->tag == Ist_LoadG) {
    const IRLoadG* load = statement->Ist.LoadG.details;
    IRType widened = Ity_INVALID;
    IRType loaded = Ity_INVALID;
    typeOfIRLoadGOp(load->cvt, &widened, &loaded);
    addNote(out, False, load->addr, sizeofIRType(loaded), load->guard);
  } else if (statement->tag == Ist_CAS) {
    const IRCAS* swap = statement->Ist.CAS.details;
    const Int size = sizeOf(out, swap->dataLo) * (swap->dataHi != NULL ? 2 : 1);
    addNote(out, False, swap->addr, size, NULL);
    addNote(out, True, swap->addr, size, NULL);
  } else if (statement->tag == Ist_Dirty && statement->Ist.Dirty.details->mFx != Ifx_None) {
    const IRDirty* helper = statement->Ist.Dirty.details;
    if (helper->mFx != Ifx_Write) {
      addNote(out, False, helper->mAddr, helper->mSize, helper->guard);
    }
    if (helper->mFx != Ifx_Read) {
      addNote(out, True, helper->mAddr, helper->mSize, helper->guard);
    }
  } else if (statement->tag == Ist_LLSC && statement->Ist.LLSC.storedata == NULL) {
    // A call between it and its store could make that fail for ever, so both are noted here.
    const Int size = sizeofIRType(typeOfIRTemp(out->tyenv, statement->Ist.LLSC.result));
    addNote(out, False, statement->Ist.LLSC.addr, size, NULL);
    addNote(out, True, statement->Ist.LLSC.addr, size, NULL);
  }
}

IRSB* withAccessesNoted(const IRSB* code) {
  IRSB* out = deepCopyIRSBExceptStmts(code);
  Bool hasBegun = False;  // what comes before the first instruction is Valgrind's own
  for (Int i = 0; i < code->stmts_used; ++i) {
    hasBegun = hasBegun || code->stmts[i]->tag == Ist_IMark;
    if (hasBegun) {
      addNotes(out, code->stmts[i]);
    }
    addStmtToIRSB(out, code->stmts[i]);
  }
  return out;
}
