// The section is a list of entries, each a 4-byte length and a 4-byte ID:
//
//     CIE   ID 0                   version, augmentation, two factors, the initial program
//     FDE   ID = way back to CIE   first address, size, the function's own program
//
// A program moves along the function, and says at each place how to find the CFA and the saved
// registers. DWARF 5 has the instructions in section 6.4; the LSB has the augmentations.
#include "agent/ebpf/eh_frame.h"

#include "common/base/reader.h"

// A CIE is read again for each function, so its size must be bounded. Real ones have about 24.
#define MAX_CIE_BYTES 128
#define MAX_REMEMBERED 8

enum {
    REGISTER_BP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16
};

enum instruction {
    NOP = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2 = 0x03,
    ADVANCE_4 = 0x04,
    OFFSET_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    UNDEFINED = 0x07,
    SAME_VALUE = 0x08,
    IN_REGISTER = 0x09,
    REMEMBER_STATE = 0x0a,
    RESTORE_STATE = 0x0b,
    DEF_CFA = 0x0c,
    DEF_CFA_REGISTER = 0x0d,
    DEF_CFA_OFFSET = 0x0e,
    DEF_CFA_EXPRESSION = 0x0f,
    EXPRESSION = 0x10,
    OFFSET_EXTENDED_SIGNED = 0x11,
    DEF_CFA_SIGNED = 0x12,
    DEF_CFA_OFFSET_SIGNED = 0x13,
    VALUE_EXPRESSION = 0x16,
    ARGUMENTS_SIZE = 0x2e,
    // These have an operand in their low 6 bits.
    ADVANCE = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

// Signed numbers are kept unsigned throughout, so that bad input wraps around.
struct cie {
    uint64_t code_factor;
    uint64_t data_factor;
    uint8_t address_encoding;
    bool has_augmentation_data;
    bool is_signal;
    struct bytes program;
};

struct fde {
    struct cie cie;
    uint64_t start;
    uint64_t size;
    struct bytes program;
};

// Where a register is saved: an offset from the CFA, or one of these.
enum {
    SAVED_NOWHERE = 0,
    SAVED_UNDEFINED = 1,
    SAVED_ELSEWHERE = 2
};

struct state {
    uint64_t cfa_register;
    uint64_t cfa_offset;
    struct bytes cfa_expression; // If not empty, it stands for the two above.
    uint64_t bp;
    uint64_t return_address;
};

struct machine {
    const struct cie *cie;
    struct state state;
    struct state initial;
    struct state remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static bool read_signed(struct reader *reader, uint64_t *out)
{
    *out = 0;
    uint8_t byte;
    for (unsigned shift = 0; shift < 64 && reader_u8(reader, &byte); shift += 7) {
        *out |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            if (byte & 0x40 && shift < 57)
                *out |= UINT64_MAX << (shift + 7);
            return true;
        }
    }
    return false;
}

static bool read_fixed(struct reader *reader, size_t size, uint64_t *out)
{
    uint64_t value = 0;
    bool ok = reader_copy(reader, &value, size);
    *out = le64toh(value);
    return ok;
}

// The low 4 bits of an encoding give the number's form.
static bool read_encoded(struct reader *reader, uint8_t encoding, uint64_t *out)
{
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
    bool is_signed = encoding & 8;
    size_t size = sizes[encoding & 7];
    if ((encoding & 7) == 1)
        return is_signed ? read_signed(reader, out) : reader_uvarint(reader, out);
    if (!size || !read_fixed(reader, size, out))
        return false;
    uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    *out = (*out ^ sign) - sign;
    return true;
}

// Leaves `*body` after the ID, with offsets that are the section's.
static bool open_entry(struct bytes section, uint64_t offset, struct reader *body, uint64_t *id)
{
    *body = reader_init(section);
    struct bytes before;
    uint64_t length;
    if (!reader_bytes(body, offset, &before) || !read_fixed(body, 4, &length) ||
        length > reader_remaining(body))
        return false;
    body->size = reader_offset(body) + length;
    return read_fixed(body, 4, id);
}

static bool read_augmentation(struct bytes letters, struct reader *body, struct cie *cie)
{
    struct bytes content;
    if (!letters.size)
        return true;
    if (letters.data[0] != 'z' || !reader_sized(body, &content))
        return false;
    cie->has_augmentation_data = true;
    struct reader data = reader_init(content);
    for (size_t i = 1; i < letters.size; i++) {
        uint8_t letter = letters.data[i];
        uint8_t encoding;
        uint64_t personality;
        if (letter == 'S')
            cie->is_signal = true;
        else if (!reader_u8(&data, &encoding) ||
                 (letter == 'P' && !read_encoded(&data, encoding, &personality)))
            return false;
        else if (letter == 'R')
            cie->address_encoding = encoding;
    }
    return true;
}

static bool read_cie(struct bytes section, uint64_t offset, struct cie *out)
{
    *out = (struct cie){0};
    struct reader body;
    uint64_t id;
    uint8_t version;
    if (!open_entry(section, offset, &body, &id) || id || reader_remaining(&body) > MAX_CIE_BYTES ||
        !reader_u8(&body, &version) || (version != 1 && version != 3))
        return false;
    struct bytes rest = reader_rest(&body);
    struct bytes letters = bytes_take_until(&rest, '\0');
    body = reader_init(rest);
    uint64_t return_register;
    if (!reader_uvarint(&body, &out->code_factor) || !read_signed(&body, &out->data_factor) ||
        !reader_uvarint(&body, &return_register) || return_register != REGISTER_RETURN ||
        !read_augmentation(letters, &body, out))
        return false;
    out->program = reader_rest(&body);
    return true;
}

static bool read_fde(struct bytes section, uint64_t address, uint64_t offset, struct fde *out)
{
    struct reader body;
    uint64_t id;
    if (!open_entry(section, offset, &body, &id) || !id ||
        !read_cie(section, offset + 4 - id, &out->cie))
        return false;
    // The high 4 bits say what the number is added to: nothing, or its own address.
    uint8_t encoding = out->cie.address_encoding;
    uint64_t base = encoding >> 4 ? address + reader_offset(&body) : 0;
    struct bytes skipped;
    if (encoding >> 4 > 1 || !read_encoded(&body, encoding, &out->start) ||
        !read_encoded(&body, encoding, &out->size) ||
        (out->cie.has_augmentation_data && !reader_sized(&body, &skipped)))
        return false;
    out->start += base;
    out->program = reader_rest(&body);
    return out->start <= UINT32_MAX && out->size <= UINT32_MAX - out->start;
}

static bool save(struct machine *machine, uint64_t number, uint64_t where)
{
    if (number == REGISTER_BP)
        machine->state.bp = where;
    else if (number == REGISTER_RETURN)
        machine->state.return_address = where;
    return true;
}

static bool restore(struct machine *machine, uint64_t number)
{
    return save(machine, number,
                number == REGISTER_BP ? machine->initial.bp : machine->initial.return_address);
}

static bool define_cfa(struct state *state, uint64_t number, uint64_t offset)
{
    state->cfa_register = number;
    state->cfa_offset = offset;
    state->cfa_expression = (struct bytes){0};
    return true;
}

// Runs one instruction. If it moves on, `*advance` is by how many units.
static bool execute(struct machine *machine, struct reader *program, uint64_t *advance)
{
    struct state *state = &machine->state;
    uint64_t factor = machine->cie->data_factor;
    uint8_t code;
    if (!reader_u8(program, &code))
        return false;
    uint64_t number = code & 0x3f;
    uint64_t value;
    struct bytes expression;
    switch (code < ADVANCE ? code : code & 0xc0) {
    case NOP:
        return true;
    case ADVANCE:
        *advance = number;
        return true;
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        return read_fixed(program, (size_t)1 << (code - ADVANCE_1), advance);
    case OFFSET:
        return reader_uvarint(program, &value) && save(machine, number, value * factor);
    case OFFSET_EXTENDED:
        return reader_uvarint(program, &number) && reader_uvarint(program, &value) &&
               save(machine, number, value * factor);
    case OFFSET_EXTENDED_SIGNED:
        return reader_uvarint(program, &number) && read_signed(program, &value) &&
               save(machine, number, value * factor);
    case RESTORE:
        return restore(machine, number);
    case RESTORE_EXTENDED:
        return reader_uvarint(program, &number) && restore(machine, number);
    case UNDEFINED:
        return reader_uvarint(program, &number) && save(machine, number, SAVED_UNDEFINED);
    case SAME_VALUE:
        return reader_uvarint(program, &number) && save(machine, number, SAVED_NOWHERE);
    case IN_REGISTER:
        return reader_uvarint(program, &number) && reader_uvarint(program, &value) &&
               save(machine, number, SAVED_ELSEWHERE);
    case EXPRESSION:
    case VALUE_EXPRESSION:
        return reader_uvarint(program, &number) && reader_sized(program, &expression) &&
               save(machine, number, SAVED_ELSEWHERE);
    case REMEMBER_STATE:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = *state;
        return true;
    case RESTORE_STATE:
        if (!machine->remembered_count)
            return false;
        *state = machine->remembered[--machine->remembered_count];
        return true;
    case DEF_CFA:
        return reader_uvarint(program, &number) && reader_uvarint(program, &value) &&
               define_cfa(state, number, value);
    case DEF_CFA_SIGNED:
        return reader_uvarint(program, &number) && read_signed(program, &value) &&
               define_cfa(state, number, value * factor);
    case DEF_CFA_REGISTER:
        return reader_uvarint(program, &number) && define_cfa(state, number, state->cfa_offset);
    case DEF_CFA_OFFSET:
        return reader_uvarint(program, &state->cfa_offset);
    case DEF_CFA_OFFSET_SIGNED:
        return read_signed(program, &value) &&
               define_cfa(state, state->cfa_register, value * factor);
    case DEF_CFA_EXPRESSION:
        return reader_sized(program, &state->cfa_expression);
    case ARGUMENTS_SIZE:
        return reader_uvarint(program, &value);
    default:
        return false;
    }
}

// Two expressions are common enough to be known by sight.
static enum unwind_rule rule_of_cfa(const struct state *state, uint64_t *offset)
{
    *offset = state->cfa_offset;
    if (!state->cfa_expression.size)
        return state->cfa_register == REGISTER_SP   ? RULE_SP
               : state->cfa_register == REGISTER_BP ? RULE_BP
                                                    : RULE_FRAME_POINTER;
    *offset = 0;
    if (bytes_equal(state->cfa_expression, BYTES("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22")))
        return RULE_PLT;
    // sp + offset, read, plus 8.
    struct reader reader = reader_init(state->cfa_expression);
    uint8_t code;
    return reader_u8(&reader, &code) && code == 0x77 && read_signed(&reader, offset) &&
                   bytes_equal(reader_rest(&reader), BYTES("\x06\x23\x08"))
               ? RULE_SAVED_SP
               : RULE_FRAME_POINTER;
}

static struct unwind_row row_of(const struct machine *machine)
{
    const struct state *state = &machine->state;
    if (machine->cie->is_signal)
        return (struct unwind_row){.rule = RULE_SIGNAL};
    if (state->return_address == SAVED_UNDEFINED)
        return (struct unwind_row){.rule = RULE_OUTERMOST};
    uint64_t offset;
    enum unwind_rule rule = rule_of_cfa(state, &offset);
    int64_t words = (int64_t)offset / 8;
    uint64_t bp_depth = 0 - state->bp;
    if (rule == RULE_FRAME_POINTER || state->return_address != (uint64_t)-8 || offset % 8 ||
        words != (int16_t)words || (rule == RULE_BP && offset == 16 && bp_depth == 16))
        return (struct unwind_row){0};
    // A bp that cannot be found matters only if some caller needs it.
    bool has_bp = bp_depth % 8 == 0 && bp_depth / 8 <= UINT8_MAX;
    return (struct unwind_row){.cfa_words = (int16_t)words,
                               .bp_words = has_bp ? (uint8_t)(bp_depth / 8) : 0,
                               .rule = (uint8_t)rule};
}

static bool add_function(const struct fde *fde, struct arena *arena, struct unwind_rows *rows,
                         struct error *err)
{
    struct machine machine;
    machine.cie = &fde->cie;
    machine.state = machine.initial = (struct state){0};
    machine.remembered_count = 0;
    uint64_t advance;
    for (struct reader program = reader_init(fde->cie.program); reader_remaining(&program);) {
        if (!execute(&machine, &program, &advance))
            return true;
    }
    machine.initial = machine.state;
    struct reader program = reader_init(fde->program);
    uint64_t done = 0;
    while (done < fde->size) {
        advance = reader_remaining(&program) ? 0 : UINT32_MAX;
        if (!advance && !execute(&machine, &program, &advance))
            break;
        if (advance && !unwind_rows_add(rows, fde->start + done, row_of(&machine), arena, err))
            return false;
        done += MIN(advance * fde->cie.code_factor, fde->size - done);
        if (advance == UINT32_MAX)
            break;
    }
    return unwind_rows_add(rows, fde->start + done, (struct unwind_row){0}, arena, err);
}

bool eh_frame_parse(struct bytes section, uint64_t address, struct arena *arena,
                    struct unwind_rows *out, struct error *err)
{
    *out = (struct unwind_rows){0};
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct code_ranges functions = {0};
    struct fde fde;
    struct reader body;
    uint64_t id;
    for (uint64_t offset = 0; offset <= UINT32_MAX && open_entry(section, offset, &body, &id);
         offset = body.size) {
        if (!read_fde(section, address, offset, &fde) || !fde.size)
            continue;
        struct code_range function = {fde.start, (uint32_t)fde.size, (uint32_t)offset};
        if (!VECTOR_PUSH(&scratch, &functions.list, function, err))
            return false;
    }
    code_ranges_sort(&functions);
    for (size_t i = 0; i < functions.list.count; i++) {
        if (read_fde(section, address, functions.list.items[i].name, &fde) &&
            !add_function(&fde, arena, out, err))
            return false;
    }
    return true;
}
