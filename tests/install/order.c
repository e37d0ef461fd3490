/* A user's program, which uses every name and shape of the API that is promised to stay. Its steps say what
 * they do on standard error. With WITHOUT_MAIN it is a plugin. */
#include <pawl/pawl.h>

#include <stdio.h>

#define VERDICT "{\"type\": \"object\", \"properties\": {\"banned\": {\"type\": \"boolean\"}}}"

static pawl_val take_payment(pawl_io *io, pawl_val order)
{
    int64_t cents = pawl_get_int(order, "cents");
    if (cents <= 0)
        return pawl_fail("declined", "cannot charge %" PRId64 " cents", cents);
    fprintf(stderr, "did: charge %" PRId64 "\nkey: %s\n", cents, pawl_idempotency_key(io));
    return pawl_int(cents);
}

static pawl_val return_payment(pawl_io *io, pawl_val cents)
{
    (void)io;
    fprintf(stderr, "did: refund %" PRId64 "\n", pawl_as_int(cents));
    return pawl_null();
}

static pawl_val send_parcel(pawl_io *io, pawl_val order)
{
    (void)io;
    fprintf(stderr, "did: ship %s\n", pawl_as_str(pawl_at(pawl_get(order, "items"), 0)));
    return pawl_str(pawl_get_str(order, "to"));
}

static const pawl_step_def refund = {.name = "refund", .fn = return_payment};
static const pawl_step_def charge = {.name = "charge", .fn = take_payment, .undo = &refund};
static const pawl_step_def ship = {.name = "ship", .fn = send_parcel, .once = true};

static pawl_val judge(pawl_ctx *c, pawl_val item)
{
    return pawl_llm(c, "judge",
                    &(pawl_llm_opts){.prompt = "Is it banned?", .input = item, .schema = VERDICT});
}

static pawl_val order(pawl_ctx *c, pawl_val input)
{
    pawl_val cents = pawl_step(c, &charge, input);
    pawl_val verdicts = pawl_fork(c, "items", judge, pawl_get(input, "items"), NULL);
    for (size_t i = 0; i < pawl_len(verdicts); i++)
        if (pawl_get_bool(pawl_at(verdicts, i), "banned"))
            return pawl_fail("banned", "item %zu is banned", i);
    pawl_approve(c, "shipment", cents, NULL);
    return pawl_step(c, &ship, input);
}

void pawl_setup(pawl_app *app)
{
    pawl_set_setting(
        app, "model",
        pawl_parse("{\"provider\": \"script\", \"rules\": ["
                   "{\"user\": \"ivory\", \"say\": {\"banned\": true}}, {\"say\": {\"banned\": false}}]}"));
    pawl_add_step(app, &refund);
    pawl_add_workflow(app, "order", order);
}

#ifndef WITHOUT_MAIN
int main(int argc, char **argv)
{
    return pawl_main(argc, argv, pawl_setup);
}
#endif
