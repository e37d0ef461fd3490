/* A workflow of random numbers, times and races, whose output is made again from its records on each resume.
 */
#include <pawl/pawl.h>

static pawl_val halves(pawl_io *io, pawl_val n)
{
    (void)io;
    return pawl_real((double)pawl_as_int(n) / 2);
}

static pawl_val rolls(pawl_ctx *c, pawl_val player)
{
    static const pawl_step_def halve = {.name = "halve", .fn = halves};
    int64_t wait_ms = pawl_random(c, 20);
    pawl_sleep(c, wait_ms);
    int64_t roll = pawl_random(c, INT64_MAX);
    pawl_val half = pawl_step(c, &halve, pawl_int(roll));
    return pawl_object("player", player, "roll", pawl_int(roll), "half", half, NULL);
}

static pawl_val plays_a_round(pawl_ctx *c, pawl_val players)
{
    return pawl_race(c, "quickest", rolls, players, NULL);
}

static pawl_val plays(pawl_ctx *c, pawl_val rounds)
{
    pawl_val id = pawl_str(pawl_new_id(c));
    pawl_val began = pawl_int(pawl_now(c));
    pawl_val winners = pawl_fork(c, "rounds", plays_a_round, rounds, NULL);
    pawl_val game = pawl_object("id", id, "began", began, "winners", winners, NULL);
    pawl_approve(c, "publish", game, NULL);
    return game;
}

void pawl_setup(pawl_app *app)
{
    pawl_add_workflow(app, "dice", plays);
}

int main(int argc, char **argv)
{
    return pawl_main(argc, argv, pawl_setup);
}
