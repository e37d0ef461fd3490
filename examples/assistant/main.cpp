// An assistant inside a C++17 program, which has the model, a tool and the user interface. Each line of
// standard input is a message, and the line /stop is the stop button. README.md has the commands.
#include <pawl/pawl.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <fstream>
#include <iostream>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace
{
using Frame = std::unique_ptr<pawl_frame, decltype(&pawl_frame_close)>;
using Host = std::unique_ptr<pawl_host, decltype(&pawl_close)>;

struct Program {
    std::string notebook = "notes.txt";
    bool mid_answer = false; // only the observer uses it
};

// Turns a failure into an exception.
pawl_val checked(pawl_val result)
{
    if (pawl_failed(result))
        throw std::runtime_error(pawl_failure_message(result));
    return result;
}

// And back: an exception that left a callback would end the process.
template <pawl_val (*Body)(pawl_io *, pawl_val)> pawl_val guarded(pawl_io *io, pawl_val input) noexcept
{
    try {
        return Body(io, input);
    } catch (const std::exception &error) {
        return pawl_give_up(io, pawl_fail("exception", "%s", error.what()));
    }
}

// The model. It stands in for an inference library, and its tokens are bytes.

constexpr size_t WINDOW_TOKENS = 4096;

// Streams `text` a word at a time. False once the turn is stopped.
bool speak(pawl_io *io, pawl_usage &usage, const std::string &text)
{
    for (size_t at = 0, end = 0; at < text.size(); at = end) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        end = std::min(text.find(' ', at + 1), text.size());
        usage.output += static_cast<int64_t>(end - at);
        pawl_model_usage(io, &usage);
        if (!pawl_model_stream(io, text.data() + at, end - at))
            return false;
    }
    return true;
}

std::string recall(pawl_val messages)
{
    std::string said;
    for (size_t i = 0; i + 1 < pawl_len(messages); i++) {
        pawl_val message = pawl_at(messages, i);
        if (pawl_get_str(message, "role") == std::string("user"))
            said += std::string(" ") + pawl_json(pawl_get(message, "content"));
    }
    return said.empty() ? "We have not spoken before." : "You have said:" + said;
}

pawl_val generate(pawl_io *io, pawl_val request)
{
    pawl_val messages = pawl_get(request, "messages");
    const std::string prompt = pawl_json(messages);
    if (prompt.size() > WINDOW_TOKENS) // Pawl asks again with less of the conversation
        return pawl_model_error(io, PAWL_CONTEXT_FULL, pawl_fail("full", "the prompt is too long"));
    pawl_usage usage{};
    usage.input = static_cast<int64_t>(prompt.size());

    pawl_val last = pawl_at(messages, pawl_len(messages) - 1);
    const std::string text = pawl_get_str(last, "content"), note = "Note: ", count = "Count to ";
    if (pawl_get_str(last, "role") == std::string("tool")) {
        speak(io, usage, text);
    } else if (text.rfind(note, 0) == 0) {
        pawl_val arguments = pawl_object("text", pawl_str(text.c_str() + note.size()), nullptr);
        pawl_val call = pawl_object("name", pawl_str("add_note"), "arguments", arguments, nullptr);
        pawl_model_usage(io, &usage);
        return pawl_object("calls", pawl_list(&call, 1), nullptr);
    } else if (text.rfind(count, 0) == 0) {
        const long long most = std::max(1LL, std::stoll(text.substr(count.size()))); // may throw
        for (long long n = 1; n <= most; n++) {
            if (!speak(io, usage, std::to_string(n) + (n < most ? ", " : ".")))
                break;
        }
    } else {
        speak(io, usage, recall(messages));
    }
    return pawl_null(); // the answer is what was streamed
}

// The tool

pawl_val add_note(pawl_io *io, pawl_val arguments)
{
    const std::string &path = static_cast<const Program *>(pawl_state(io))->notebook;
    std::ofstream file(path, std::ios::app);
    if (!(file << pawl_get_str(arguments, "text") << '\n' << std::flush))
        throw std::runtime_error("cannot write " + path);
    return pawl_strf("It is noted in %s.", path.c_str());
}

// The user interface

// False, with a message, if `action` throws.
template <typename Action> bool reporting(Action action)
{
    try {
        action();
        return true;
    } catch (const std::exception &error) {
        std::cerr << "assistant: " << error.what() << '\n';
        return false;
    }
}

// Runs on the host's thread. A program with a window would post each event to its own.
void show(const pawl_event *event, void *data) noexcept
{
    bool &mid_answer = static_cast<Program *>(data)->mid_answer;
    switch (event->kind) {
    case PAWL_EVENT_DELTA:
        std::cout << pawl_as_str(event->value);
        mid_answer = true;
        break;
    case PAWL_EVENT_RESET:
        std::cout << (mid_answer ? "\n" : "");
        mid_answer = false;
        break;
    case PAWL_EVENT_RUN_ENDED:
        if (pawl_failure_code(event->value) == std::string("cancelled"))
            std::cout << "[stopped]";
        else if (pawl_failed(event->value))
            std::cout << "[failed: " << pawl_failure_message(event->value) << "]";
        else if (!mid_answer) // a refusal, or a handler's answer
            std::cout << pawl_as_str(event->value);
        std::cout << '\n';
        mid_answer = false;
        break;
    default:
        break;
    }
    std::cout.flush();
}

// Sends messages one at a time, since turns that are started together may take their session in any order.
class Conversation
{
  public:
    Conversation(pawl_host *opened, pawl_val agent) : host(opened)
    {
        start.settings = checked(pawl_with(agent, "session", pawl_str("main")));
        sender = std::thread([this] { send_all(); });
    }

    // Waits for the answers to all that was said.
    ~Conversation()
    {
        {
            const std::lock_guard lock(mutex);
            leaving = true;
        }
        changed.notify_one();
        sender.join();
    }

    void say(const std::string &message)
    {
        const std::lock_guard lock(mutex);
        unsent.push_back(message);
        changed.notify_one();
    }

    // The stop button, for any thread. It cancels the turn under way, and drops what was typed ahead.
    void stop()
    {
        const Frame frame(pawl_frame_open(), pawl_frame_close);
        const std::lock_guard lock(mutex);
        for (; !unsent.empty(); unsent.pop_front())
            std::cout << "[stopped]\n" << std::flush;
        for (const std::string &turn : unfinished()) {
            pawl_val result = pawl_cancel(host, turn.c_str(), nullptr);
            if (pawl_failure_code(result) != std::string("too_late")) // it ended as the button was pressed
                checked(result);
        }
    }

  private:
    // With those that an earlier process left, which the host goes on with by itself.
    std::vector<std::string> unfinished() const
    {
        pawl_runs_opts opts{};
        opts.unfinished = true;
        pawl_val runs = checked(pawl_runs(host, &opts));
        std::vector<std::string> ids;
        for (size_t i = 0; i < pawl_len(runs); i++)
            ids.emplace_back(pawl_get_str(pawl_at(runs, i), "id"));
        return ids;
    }

    void finish() const
    {
        for (const std::string &turn : unfinished()) {
            if (pawl_len(pawl_get(checked(pawl_wait(host, turn.c_str(), nullptr)), "waiting")) > 0)
                throw std::runtime_error("a turn needs someone: /stop it, or see `pawl show " + turn + "`");
        }
    }

    void send_all()
    {
        for (;;) {
            const Frame frame(pawl_frame_open(), pawl_frame_close); // each thread has its own
            reporting([this] { finish(); });
            std::unique_lock lock(mutex);
            changed.wait(lock, [this] { return leaving || !unsent.empty(); });
            if (unsent.empty())
                return;
            pawl_val message = pawl_strn(unsent.front().data(), unsent.front().size());
            unsent.pop_front();
            reporting([&] { checked(pawl_start(host, PAWL_AGENT, message, &start)); });
        }
    }

    pawl_host *host;
    pawl_start_opts start{};
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::string> unsent;
    bool leaving = false;
    std::thread sender;
};

void setup(pawl_app *app)
{
    static pawl_step_def step{}; // static, since Pawl keeps the pointer
    step.name = "add_note";
    step.fn = guarded<add_note>;
    step.once = true;
    pawl_tool_def tool{};
    tool.description = "Add a line to the notebook.";
    tool.parameters =
        R"({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]})";
    tool.step = &step;
    pawl_add_tool(app, &tool);
    pawl_add_model_client(app, "tiny", guarded<generate>);
    pawl_observe(app, show, pawl_app_state(app));
}
} // namespace

int main()
{
    const bool ok = reporting([] {
        const Frame frame(pawl_frame_open(), pawl_frame_close);
        pawl_val agent = checked(pawl_agent_file("agent.yaml"));
        Program program; // before the host, so that it outlives the host's threads
        pawl_open_opts opts{};
        opts.state = &program;
        const Host host(pawl_open(setup, &opts), pawl_close);
        if (!host)
            throw std::runtime_error(pawl_failure_message(pawl_error()));
        Conversation conversation(host.get(), agent);
        for (std::string line; std::getline(std::cin, line);) {
            if (line == "/stop")
                conversation.stop();
            else if (!line.empty())
                conversation.say(line);
        }
    });
    return ok ? 0 : 1;
}
