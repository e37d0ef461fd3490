// A C++ program that embeds Pawl: it starts a run, approves its request, and prints how the run stood before
// and after.
#include <pawl/pawl.h>

#include <cstdio>

namespace
{
const pawl_step_def doubling = []() noexcept {
    pawl_step_def step{};
    step.name = "double";
    step.fn = [](pawl_io *, pawl_val number) { return pawl_int(2 * pawl_as_int(number)); };
    return step;
}();

pawl_val quadruple(pawl_ctx *c, pawl_val number)
{
    number = pawl_step(c, &doubling, number);
    pawl_approve(c, "again", number, nullptr);
    return pawl_step(c, &doubling, number);
}

void run_with_approval(pawl_host *host)
{
    const char *run = pawl_as_str(pawl_start(host, "quadruple", pawl_int(5), nullptr));
    pawl_val request = pawl_at(pawl_get(pawl_wait(host, run, nullptr), "waiting"), 0);
    std::printf("asked about %s\n", pawl_json(pawl_get(request, "payload")));

    pawl_decide(host, pawl_get_str(request, "id"), PAWL_APPROVE, nullptr);
    pawl_val report = pawl_wait(host, run, nullptr);
    std::printf("%s with %s\n", pawl_get_str(report, "status"), pawl_json(pawl_get(report, "output")));
}
} // namespace

int main()
{
    pawl_frame *frame = pawl_frame_open();
    pawl_host *host =
        pawl_open([](pawl_app *app) { pawl_add_workflow(app, "quadruple", quadruple); }, nullptr);
    if (host) {
        run_with_approval(host);
        pawl_close(host);
    }
    bool failed = pawl_error() != nullptr;
    if (failed)
        std::fprintf(stderr, "%s\n", pawl_failure_message(pawl_error()));
    pawl_frame_close(frame);
    return failed ? 1 : 0;
}
