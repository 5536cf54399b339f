// kiln check: a comparison whose exit status can gate a build.
#include "cmd/cli/options.h"
#include "cmd/cli/sides.h"

static bool run(struct invocation *invocation, struct error *err)
{
    bool is_json;
    struct sides sides;
    if (!option_wants_json(invocation, &is_json, err) || !sides_open(invocation, &sides, err))
        return false;
    const Api__CompareResponse *answer = sides_compare(&sides, err);
    if (!answer)
        return false;
    // Only a verdict that is known to be good passes.
    if (answer->verdict == API__VERDICT__VERDICT_REGRESSED)
        invocation->status = STATUS_FOUND;
    else if (answer->verdict != API__VERDICT__VERDICT_UNCHANGED &&
             answer->verdict != API__VERDICT__VERDICT_IMPROVED)
        return error_set(err, CODE_FAILED_PRECONDITION, "no verdict: %s", answer->summary);
    return is_json ? client_print_json(invocation, &answer->base, err)
                   : sides_write_verdict(&sides, answer, err);
}

const struct command check_command = {
    .name = "check",
    .usage = "--base SELECTOR --head SELECTOR [options]",
    .summary = "Fail a CI job if a function has regressed",
    .details = "Tests whether any function costs more in head than in base, for the same work.\n"
               "The exit status is 1 if one does, 0 if none does, and 2 after an error, such as\n"
               "too few profiles to tell.",
    .examples = "kiln check -q shop --base 'version=\"1.4\"' --head 'version=\"1.5\"'\n"
                "kiln check -q shop --base-until now-1d --min-impact 2%",
    .options =
        (const struct option_use[]){
            SIDES_OPTIONS, {.id = OPTION_FORMAT}, {.id = OPTION_OUTPUT}, {0}},
    .operands = OPERANDS_SELECTOR,
    .run = run,
};
