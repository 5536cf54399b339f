# Writes the file INPUT as C to OUTPUT.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE ${OUTPUT} "#include <stddef.h>
_Alignas(8) const unsigned char sampler_object[] = {${bytes}};
const size_t sampler_object_size = sizeof sampler_object;
")
