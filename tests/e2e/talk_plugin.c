/* The workflow "talk". It says its input, a list of [pawl_role, text], and then asks the model. */
#include <pawl/pawl.h>

static pawl_val talk(pawl_ctx *c, pawl_val lines)
{
    for (size_t i = 0; i < pawl_len(lines); i++) {
        pawl_val line = pawl_at(lines, i);
        pawl_say(c, (pawl_role)pawl_as_int(pawl_at(line, 0)), pawl_as_str(pawl_at(line, 1)));
    }
    return pawl_llm(c, "talk", &(pawl_llm_opts){.system = "Be brief."});
}

void pawl_setup(pawl_app *app)
{
    pawl_add_workflow(app, "talk", talk);
}
