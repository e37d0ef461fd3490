// Branches that all wait inside a `catch` block, and then rethrow what they had caught.
#include <pawl/pawl.h>

static pawl_val rethrow_after_sleeping(pawl_ctx *c, pawl_val sleep_ms)
{
    try {
        try {
            throw pawl_as_int(sleep_ms);
        } catch (...) {
            pawl_sleep(c, pawl_as_int(sleep_ms));
            throw;
        }
    } catch (int64_t thrown) {
        return pawl_int(thrown);
    }
}

void pawl_setup(pawl_app *app)
{
    pawl_add_workflow(app, "catching", [](pawl_ctx *c, pawl_val items) {
        return pawl_fork(c, "branches", rethrow_after_sleeping, items, nullptr);
    });
}
