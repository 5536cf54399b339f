#include "agent/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

struct output {
    uint8_t *buffer;
    size_t size;
    jmp_buf full;
};

// A short symbol can stand for a name of any length, and the library has no other way to stop.
static void append(const char *text, size_t size, void *context)
{
    struct output *output = context;
    size_t taken = MIN(size, NAME_MAX_BYTES - output->size);
    if (taken)
        memcpy(output->buffer + output->size, text, taken);
    output->size += taken;
    if (taken < size)
        longjmp(output->full, 1);
}

static bool expand(const char *symbol, struct output *output)
{
    if (setjmp(output->full))
        return true;
    // Rust's older symbols are valid C++ too.
    if (rust_demangle_callback(symbol, 0, append, output))
        return true;
    output->size = 0;
    return cplus_demangle_v3_callback(symbol, 0, append, output);
}

struct bytes demangle(struct bytes symbol, uint8_t buffer[NAME_MAX_BYTES])
{
    symbol.size = MIN(symbol.size, NAME_MAX_BYTES);
    symbol = bytes_take_until(&symbol, '@');
    if (!bytes_has_prefix(symbol, BYTES("_Z")) && !bytes_has_prefix(symbol, BYTES("_R")))
        return symbol;
    char text[NAME_MAX_BYTES + 1];
    memcpy(text, symbol.data, symbol.size);
    text[symbol.size] = '\0';
    struct output output = {0};
    output.buffer = buffer;
    return expand(text, &output) && output.size ? (struct bytes){buffer, output.size} : symbol;
}
