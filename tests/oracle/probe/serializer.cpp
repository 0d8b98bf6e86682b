// Puts JSON questions (one per input line) to Arm NN's serializer and deserializer, and prints one answer per line.
// Usage: probe write|read BACKEND[,BACKEND...]
#include "layers.hpp"

#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <fstream>
#include <iostream>

using namespace armnn;

namespace
{
IRuntime* runtime;
std::vector<BackendId> backends;

// Calls `visit` on each of the case's tensors under these names, with its name as `Layer.tensors` has it.
template <class Visit> void Each(const Json& tensors, const Names& names, Visit visit)
{
    for (const auto& name : names)
    {
        if (name == "biases" && !tensors.contains(name)) continue;
        const Json& found = tensors.at(name);
        if (!found.is_array()) visit(name, found);
        else for (size_t i = 0; i < found.size(); ++i) visit(name + "[" + std::to_string(i) + "]", found[i]);
    }
}

// A network of the case's one layer. Its inputs, constants and outputs are named after their tensors.
INetworkPtr OfLayer(const Json& question)
{
    const LayerRow& row = Layers().at(question.at("layer"));
    const Json& tensors = question.at("tensors");
    std::deque<Buffer> buffers;
    std::deque<ConstTensor> constants;
    auto load = [&](const Json& tensor) -> const ConstTensor& {
        buffers.emplace_back(tensor.get<TensorInfo>()).Fill(tensor.at("data"));
        return constants.emplace_back(buffers.back().AsConst());
    };
    auto net = INetwork::Create();
    auto descriptor = row.read(question.value("descriptor", Json::object()));
    auto* layer = row.type == LayerType::StandIn
        ? net->AddStandInLayer(static_cast<const StandInDescriptor&>(*descriptor))
        : row.add(*net, *descriptor, [&](const std::string& n) { return tensors.contains(n) ? &load(tensors[n]) : nullptr; });
    if (!layer) throw std::invalid_argument("INetwork cannot hold this layer");

    int inputs = 0, outputs = 0;
    Each(tensors, row.inputSlots, [&](const std::string& name, const Json& tensor) {
        auto info = tensor.get<TensorInfo>();
        auto* source = info.IsConstant() ? net->AddConstantLayer(load(tensor), name.c_str())
                                         : net->AddInputLayer(inputs, name.c_str());
        source->GetOutputSlot(0).SetTensorInfo(info);
        source->GetOutputSlot(0).Connect(layer->GetInputSlot(inputs++));
    });
    Each(tensors, row.outputSlots, [&](const std::string& name, const Json& tensor) {
        layer->GetOutputSlot(outputs).SetTensorInfo(tensor.get<TensorInfo>());
        layer->GetOutputSlot(outputs).Connect(net->AddOutputLayer(outputs, name.c_str())->GetInputSlot(0));
        ++outputs;
    });
    return net;
}

// Saves a case, or what the parser makes of the file named in "tflite", at "path".
Json Write(const Json& question)
{
    auto parser = armnnTfLiteParser::ITfLiteParser::Create();
    auto net = question.contains("tflite")
        ? parser->CreateNetworkFromBinaryFile(question["tflite"].get<std::string>().c_str())
        : OfLayer(question);
    auto serializer = armnnSerializer::ISerializer::Create();
    serializer->Serialize(*net);
    std::ofstream file(question.at("path").get<std::string>(), std::ios::binary);
    return {{"written", serializer->SaveSerializedToStream(file)}};
}

// Gathers a network's layers, with the tensors on their slots, and the names of its inputs and outputs.
struct Survey : IStrategy
{
    Json layers = Json::array();
    std::vector<std::pair<LayerBindingId, std::string>> inputs, outputs;

    void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor&, const std::vector<ConstTensor>&,
                         const char* name, const LayerBindingId id) override
    {
        std::string type = GetLayerTypeAsCString(layer->GetType());
        if (type == "Input") inputs.emplace_back(id, name);
        if (type == "Output") outputs.emplace_back(id, name);
        Json operands = Json::array(), results = Json::array();
        for (unsigned i = 0; i < layer->GetNumInputSlots(); ++i)
            if (layer->GetInputSlot(i).GetConnection()) operands.push_back(layer->GetInputSlot(i).GetTensorInfo());
        for (unsigned i = 0; i < layer->GetNumOutputSlots(); ++i) results.push_back(layer->GetOutputSlot(i).GetTensorInfo());
        layers.push_back({{"layer", type}, {"operands", operands}, {"results", results},
                          {"descriptor", Layers().at(type).write(layer->GetParameters())}});
    }
};

// Takes the file at "path" as far as it goes. "inputs" has the data of each, by name; without it, the inputs are zeros.
void Read(const Json& question, Json& answer)
{
    answer["step"] = "read";
    std::ifstream file(question.at("path").get<std::string>(), std::ios::binary);
    auto deserializer = armnnDeserializer::IDeserializer::Create();
    auto net = deserializer->CreateNetworkFromBinary(file);
    Survey survey;
    net->ExecuteStrategy(survey);
    answer["parsed"] = survey.layers;

    answer["step"] = "optimize";
    OptimizerOptionsOpaque options;
    if (question.value("infer_shapes", false)) options.SetShapeInferenceMethod(ShapeInferenceMethod::InferAndValidate);
    options.SetAllowExpandedDims(question.value("allow_expanded_dims", false));
    options.AddModelOption({"AllowExpandedDims", {{"AllowExpandedDims", question.value("allow_expanded_dims", false)}}});
    options.AddModelOption({"ShapeInferenceMethod", {{"InferAndValidate", question.value("infer_shapes", false)}}});
    auto optimized = Optimize(*net, backends, runtime->GetDeviceSpec(), options);
    std::ostringstream dot;
    optimized->SerializeToDot(dot);
    answer["dot"] = dot.str();

    answer["step"] = "load";
    NetworkId id;
    std::string error;
    if (runtime->LoadNetwork(id, std::move(optimized), error) != Status::Success) throw RuntimeException(error);

    answer["step"] = "run";
    std::deque<Buffer> fed, results;
    InputTensors inputs;
    OutputTensors outputs;
    for (const auto& [binding, name] : survey.inputs)
    {
        Buffer& buffer = fed.emplace_back(deserializer->GetNetworkInputBindingInfo(0, name).m_TensorInfo);
        if (question.contains("inputs")) buffer.Fill(question["inputs"].at(name));
        inputs.emplace_back(binding, buffer.AsConst());
    }
    for (const auto& [binding, name] : survey.outputs)
    {
        Buffer& result = results.emplace_back(runtime->GetOutputTensorInfo(id, binding));
        outputs.emplace_back(binding, Tensor(result.info, result.bytes.data()));
    }
    if (runtime->EnqueueWorkload(id, inputs, outputs) != Status::Success) throw RuntimeException("the workload failed");
    answer["outputs"] = Json::array();
    for (Buffer& result : results) answer["outputs"].push_back(result.Data());
    runtime->UnloadNetwork(id);
    answer["step"] = "done";
}

Json Answer(bool writes, const std::string& line)
{
    Json answer = Json::object();
    try
    {
        if (writes) answer = Write(Json::parse(line));
        else Read(Json::parse(line), answer);
    }
    catch (const Json::exception& error) { answer["bad_question"] = error.what(); }
    catch (const std::invalid_argument& error) { answer["bad_question"] = error.what(); }
    catch (const std::exception& error) { answer["throws"] = error.what(); }
    return answer;
}
} // namespace

int main(int argc, char** argv)
{
    if (argc != 3) return std::cerr << "usage: probe write|read BACKEND[,BACKEND...]\n", 2;
    std::istringstream names(argv[2]);
    for (std::string name; std::getline(names, name, ',');) backends.emplace_back(name);
    std::vector<std::string> lines;
    for (std::string line; std::getline(std::cin, line);) lines.push_back(line);

    // Arm NN logs to standard output, so answers get a descriptor of their own.
    FILE* answers = fdopen(dup(1), "w");
    dup2(2, 1);
    auto print = [&](const Json& answer) {
        fprintf(answers, "%s\n", answer.dump(-1, ' ', false, Json::error_handler_t::replace).c_str());
        fflush(answers);
    };
    IRuntime::CreationOptions options;
    if (const char* path = getenv("ARMNN_BACKENDS")) options.m_DynamicBackendsPath = path;
    runtime = IRuntime::CreateRaw(options);

    // Some files crash Arm NN. A worker answers until it dies; the next one starts after that question.
    auto& next = *static_cast<size_t*>(
        mmap(nullptr, sizeof(size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    while (next < lines.size())
    {
        if (fork() == 0)
        {
            for (; next < lines.size(); ++next)
            {
                alarm(120);
                print(Answer(std::string(argv[1]) == "write", lines[next]));
            }
            _exit(0);
        }
        int status;
        wait(&status);
        if (next < lines.size()) print({{"crashes", strsignal(WTERMSIG(status))}}), ++next;
    }
    _exit(0);
}
