/* An order: charge the card, screen each item with a model, ask a person if the order is large, and ship.
 * The bank and the warehouse are the folder ./world, with one file for each thing that they have done.
 *
 *     order run order --input '{"cents": 60000, "items": ["lamp", "desk"]}'
 */
#include <pawl/pawl.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char VERDICT_SCHEMA[] = "{\"type\": \"object\", \"required\": [\"restricted\"],"
                                     " \"properties\": {\"restricted\": {\"type\": \"boolean\"}},"
                                     " \"additionalProperties\": false}";

/* So that it runs with no key. `--model` puts a real model in its place. */
static const char SCRIPTED_MODEL[] = "{\"provider\": \"script\", \"rules\": ["
                                     " {\"user\": \"(?i)centrifuge\", \"say\": {\"restricted\": true}},"
                                     " {\"say\": {\"restricted\": false}}]}";

/* The file is named by the step's idempotency key, so an attempt that is repeated changes nothing. */
static pawl_val put_on_file(pawl_io *io, const char *what, pawl_val details)
{
    const char *path = pawl_as_str(pawl_strf("world/%s-%s", what, pawl_idempotency_key(io)));
    FILE *file = mkdir("world", 0777) == 0 || errno == EEXIST ? fopen(path, "w") : NULL;
    bool written = file && fprintf(file, "%s\n", pawl_json(details)) > 0;
    if (!file || fclose(file) != 0 || !written)
        return pawl_fail("file", "cannot write %s: %s", path, strerror(errno));
    return details;
}

static pawl_val charge_card(pawl_io *io, pawl_val order)
{
    int64_t cents = pawl_get_int(order, "cents");
    if (cents <= 0)
        return pawl_fail("declined", "the bank declined %" PRId64 " cents", cents);
    return put_on_file(io, "charge", pawl_int(cents));
}

static pawl_val refund_card(pawl_io *io, pawl_val cents)
{
    return put_on_file(io, "refund", cents);
}

static pawl_val ship_order(pawl_io *io, pawl_val order)
{
    return put_on_file(io, "parcel", pawl_object("shipped", pawl_get(order, "items"), NULL));
}

static const pawl_step_def refund = {.name = "refund", .fn = refund_card};
static const pawl_step_def charge = {.name = "charge", .fn = charge_card, .undo = &refund};
static const pawl_step_def ship = {.name = "ship", .fn = ship_order, .once = true};

static pawl_val screen_item(pawl_ctx *c, pawl_val item)
{
    return pawl_llm(c, "screen",
                    &(pawl_llm_opts){.prompt = "Is this item export-restricted?",
                                     .input = item,
                                     .schema = VERDICT_SCHEMA});
}

static pawl_val process_order(pawl_ctx *c, pawl_val order)
{
    pawl_val paid = pawl_step(c, &charge, order);
    pawl_val verdicts = pawl_fork(c, "screen", screen_item, pawl_get(order, "items"), NULL);
    for (size_t i = 0; i < pawl_len(verdicts); i++)
        if (pawl_get_bool(pawl_at(verdicts, i), "restricted"))
            return pawl_fail("restricted", "item %zu may not be exported", i);
    if (pawl_as_int(paid) > 50000)
        pawl_approve(c, "large-order", order, NULL); /* may wait for days, across reboots */
    return pawl_step(c, &ship, order);               /* skipped after any error; refund then runs */
}

void pawl_setup(pawl_app *app)
{
    pawl_set_setting(app, "model", pawl_parse(SCRIPTED_MODEL));
    pawl_add_step(app, &refund); /* undo steps are found by name after a restart */
    pawl_add_workflow(app, "order", process_order);
}

#ifndef WITHOUT_MAIN
int main(int argc, char **argv)
{
    return pawl_main(argc, argv, pawl_setup);
}
#endif
