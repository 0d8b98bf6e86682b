// Parses, optimises, loads and runs .onnx files with the real Arm NN. One JSON question per line, one answer per line.
// Usage: probe BACKEND[,BACKEND...]     Question: {"path": ..., "inputs": {name: {"shape", "data"}}, "outputs": [name]}
#include <armnn/ArmNN.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>
#include <nlohmann/json.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <iostream>
#include <sstream>

using namespace armnn;
using Json = nlohmann::json;

// The parser knows only Float32 and Signed32, so every buffer is made of four-byte words.
union Word { float real; int32_t whole; };

void Ask(IRuntime& runtime, const std::vector<BackendId>& backends, const Json& question, Json& answer)
{
    std::map<std::string, TensorShape> shapes;
    for (const auto& [name, given] : question["inputs"].items())
        if (auto sizes = given["shape"].get<std::vector<unsigned>>(); !sizes.empty() && sizes.size() <= 5)
            shapes.emplace(name, TensorShape(sizes.size(), sizes.data()));
    auto parser = armnnOnnxParser::IOnnxParser::Create();
    auto net = parser->CreateNetworkFromBinaryFile(question["path"].get<std::string>().c_str(), shapes);
    auto optimized = Optimize(*net, backends, runtime.GetDeviceSpec());
    std::ostringstream dot;
    optimized->SerializeToDot(dot);
    answer["dot"] = dot.str();
    NetworkId id;
    std::string error;
    if (runtime.LoadNetwork(id, std::move(optimized), error) != Status::Success) throw RuntimeException(error);

    std::deque<std::vector<Word>> fed, results;
    InputTensors inputs;
    for (const auto& [name, given] : question["inputs"].items())
    {
        auto [binding, info] = parser->GetNetworkInputBindingInfo(name);
        auto& words = fed.emplace_back();
        for (const Json& value : given["data"])
            words.push_back(info.GetDataType() == DataType::Float32 ? Word{.real = value} : Word{.whole = value});
        info.SetConstant();
        inputs.emplace_back(binding, ConstTensor(info, words.data()));
    }
    OutputTensors outputs;
    for (const std::string name : question["outputs"])
    {
        auto binding = parser->GetNetworkOutputBindingInfo(name).first;
        auto info = runtime.GetOutputTensorInfo(id, binding);
        outputs.emplace_back(binding, Tensor(info, results.emplace_back(info.GetNumElements()).data()));
    }
    if (runtime.EnqueueWorkload(id, inputs, outputs) != Status::Success) throw RuntimeException("the workload failed");
    for (size_t i = 0; i < outputs.size(); ++i)
    {
        bool real = outputs[i].second.GetDataType() == DataType::Float32;
        for (Word word : results[i]) answer["outputs"][i].push_back(real ? Json(word.real) : Json(word.whole));
    }
}

int main(int, char** argv)
{
    std::vector<BackendId> backends;
    std::istringstream names(argv[1]);
    for (std::string name; std::getline(names, name, ',');) backends.emplace_back(name);
    FILE* answers = fdopen(dup(1), "w");
    dup2(2, 1);
    IRuntime::CreationOptions options;
    options.m_DynamicBackendsPath = getenv("ARMNN_BACKENDS");
    IRuntime* runtime = IRuntime::CreateRaw(options);

    // Each question gets a process of its own: the parser writes out of bounds on some.
    for (std::string line; std::getline(std::cin, line);)
    {
        Json answer;
        int status = 0;
        bool worker = fork() == 0;
        if (worker) alarm(20);
        if (worker)
            try { Ask(*runtime, backends, Json::parse(line), answer); }
            catch (const std::exception& error) { answer["throws"] = error.what(); }
        else if (wait(&status); status) answer["crashes"] = strsignal(WTERMSIG(status));
        if (!answer.is_null()) fprintf(answers, "%s\n", answer.dump().c_str()), fflush(answers);
        if (worker) _exit(0);
    }
    _exit(0);
}
