#include "common/remote/s3/timestamp.h"

#include "common/base/clock.h"

#include <time.h>

bool s3_parse_timestamp(const char *text, int64_t *time_ns, struct error *err)
{
    struct tm parts = {0};
    struct tm zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest)
        rest += strspn(rest, ".0123456789");
    return (rest && (!*rest || strptime(rest, "%z", &zone)) &&
            int64_mul(timegm(&parts) - zone.tm_gmtoff, NS_PER_SECOND, time_ns)) ||
           error_set(err, CODE_FAILED_PRECONDITION, "'%.40s' is not a time", text);
}
