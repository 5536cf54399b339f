#include "cmd/config/choices.h"

int choices_find(const char *choices, const char *word)
{
    struct bytes rest = bytes_of(choices);
    for (int i = 0; rest.size; i++) {
        if (bytes_equal_fold(bytes_trim(bytes_take_until(&rest, ',')), bytes_trim(bytes_of(word))))
            return i;
    }
    return -1;
}

struct bytes choices_at(const char *choices, unsigned index)
{
    struct bytes rest = bytes_of(choices);
    while (index--)
        bytes_take_until(&rest, ',');
    return bytes_trim(bytes_take_until(&rest, ','));
}

bool choices_parse_switch(const char *text, bool *out, struct error *err)
{
    *out = choices_find(CHOICES_TRUE, text) >= 0;
    return *out || choices_find(CHOICES_FALSE, text) >= 0 ||
           error_set(err, CODE_INVALID_ARGUMENT, "'%s' is not true or false", text);
}
