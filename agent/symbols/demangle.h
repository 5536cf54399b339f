// agent/symbols/demangle.h: C++ and Rust symbols as their source spells them.
#pragma once
#include "common/base/bytes.h"

#define SYMBOL_MAX_BYTES 4096
#define NAME_MAX_BYTES 1024

// Leaves out parameters, Rust's hashes and a symbol's version. The result is part of `symbol` or of
// `buffer`, and is cut at NAME_MAX_BYTES. A symbol that is not understood stays as it is.
// Any thread may call that does not block SIGVTALRM, which this takes for its own.
struct bytes demangle(struct bytes symbol, uint8_t buffer[NAME_MAX_BYTES]);
