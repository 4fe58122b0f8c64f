// SPDX-License-Identifier: MIT
// LLVM's disassembler knows the encodings. This turns its text into operands and modifiers.
#include "mi210/shader/decoder.hpp"

#include "mi210/shader/opcodes.hpp"
#include "mi210/shader/wave.hpp"

#include <dlfcn.h>

#include <bit>
#include <charconv>
#include <map>
#include <mutex>
#include <set>
#include <vector>

namespace mi210::shader {

namespace {

/// The library is loaded privately, because ROCm has an LLVM of its own in the same process.
class Disassembler {
public:
    Disassembler() : library_(::dlopen("libLLVM.so.19.1", RTLD_LAZY | RTLD_LOCAL)) {
        if (library_ == nullptr)
            throw std::runtime_error(std::string(::dlerror()) + ": install the package libllvm19");
        find<void()>("LLVMInitializeAMDGPUTargetInfo")();
        find<void()>("LLVMInitializeAMDGPUTargetMC")();
        find<void()>("LLVMInitializeAMDGPUDisassembler")();
        context_ = find<void*(const char*, const char*, void*, int, void*, void*)>(
            "LLVMCreateDisasmCPU")("amdgcn-amd-amdhsa", "gfx90a", nullptr, 0, nullptr, nullptr);
    }

    /// Fills in the encoding, the size and the text.
    [[nodiscard]] Instruction operator()(u64 words) const {
        std::array<char, 256> text = {};
        const std::size_t size = find<std::size_t(void*, void*, u64, u64, char*, std::size_t)>(
            "LLVMDisasmInstruction")(context_, &words, sizeof words, 0, text.data(), text.size());
        if (size == 0)
            throw std::runtime_error(hex(words) + " is no instruction of gfx90a");
        const std::string line = text.data();
        return {.encoding = size == sizeof words ? words : u32(words),
                .size = unsigned(size),
                .text = line.substr(line.find_first_not_of("\t "))};
    }

private:
    template <typename Function>
    Function* find(const char* name) const {
        return reinterpret_cast<Function*>(::dlsym(library_, name));
    }

    void* library_;
    void* context_ = nullptr;
};

/// Thrown for any part of the text that has no meaning here.
struct NotModelled {};

/// Splits at the commas and spaces that are outside brackets.
std::vector<std::string> words_of(const std::string& text) {
    std::vector<std::string> words(1);
    int depth = 0;
    for (const char letter : text.substr(0, text.find(';'))) {
        depth += letter == '(' || letter == '[' ? 1 : letter == ')' || letter == ']' ? -1 : 0;
        if (depth == 0 && (letter == ',' || letter == ' '))
            words.emplace_back();
        else
            words.back() += letter;
    }
    std::erase(words, "");
    return words;
}

bool unwrap(std::string& text, std::string_view front, std::string_view back = "") {
    if (!text.starts_with(front) || !text.ends_with(back))
        return false;
    text = text.substr(front.size(), text.size() - front.size() - back.size());
    return true;
}

bool is_number(const std::string& text) {
    return std::isdigit(text[text.starts_with('-') ? 1 : 0]) != 0;
}

u64 number_of(const std::string& text) { return std::strtoull(text.c_str(), nullptr, 0); }

void parse_constant(Operand& operand, const std::string& text) {
    if (text.find('.') != std::string::npos) {
        double real = 0;
        std::from_chars(text.data(), text.data() + text.size(), real); // ignores the locale
        operand.kind = Operand::Kind::real;
        operand.value = std::bit_cast<u64>(real);
    } else {
        operand.kind = text.starts_with("0x") ? Operand::Kind::literal : Operand::Kind::integer;
        operand.value = number_of(text);
    }
}

/// Takes a form such as `v3`, `s[4:7]` or `vcc_hi`.
void parse_register(Operand& operand, std::string text) {
    static const auto& named =
        *new std::map<std::string, unsigned>{{"flat_scratch", sgpr::flat_scratch},
                                             {"xnack_mask", sgpr::xnack_mask},
                                             {"vcc", sgpr::vcc},
                                             {"exec", sgpr::exec},
                                             {"m0", sgpr::m0},
                                             {"src_scc", sgpr::scc}};
    const bool high = unwrap(text, "", "_hi");
    const bool half = high || unwrap(text, "", "_lo");
    operand.kind = Operand::Kind::scalar;
    if (named.contains(text)) {
        operand.reg = named.at(text) + (high ? 1 : 0);
        operand.count = half || text == "m0" || text == "src_scc" ? 1 : 2;
        return;
    }
    const bool accumulator = unwrap(text, "a");
    if (accumulator || unwrap(text, "v"))
        operand.kind = Operand::Kind::vector;
    else if (!unwrap(text, "s"))
        throw NotModelled();
    const bool range = unwrap(text, "[", "]");
    if (!is_number(text))
        throw NotModelled();
    const u64 first = number_of(text);
    operand.reg = unsigned(first) + (accumulator ? first_agpr : 0);
    operand.count = range ? unsigned(number_of(text.substr(text.find(':') + 1)) - first + 1) : 1;
}

Operand parse_operand(std::string text) {
    static const auto& apertures = *new std::map<std::string, u64>{
        {"src_shared_base", lds_aperture},
        {"src_shared_limit", lds_aperture + aperture_size - 1},
        {"src_private_base", scratch_aperture},
        {"src_private_limit", scratch_aperture + aperture_size - 1}};
    Operand operand;
    operand.negate = unwrap(text, "neg(", ")") || (!is_number(text) && unwrap(text, "-"));
    operand.absolute = unwrap(text, "|", "|");
    operand.sign_extend = unwrap(text, "sext(", ")");
    if (is_number(text)) {
        parse_constant(operand, text);
    } else if (apertures.contains(text)) {
        operand.kind = Operand::Kind::integer;
        operand.value = apertures.at(text);
    } else if (text != "off" && !text.ends_with(')')) {
        parse_register(operand, text);
    }
    return operand;
}

/// Takes a form such as `[0,1,1]`.
unsigned mask_of(const std::string& list) {
    unsigned mask = 0;
    for (unsigned index = 0; 2 * index + 1 < list.size(); ++index)
        mask |= unsigned(list[2 * index + 1] == '1') << index;
    return mask;
}

/// Takes `DWORD`, or a form such as `BYTE_2`.
Part part_of(const std::string& name) {
    const unsigned width = name.starts_with("BYTE") ? 8 : name.starts_with("WORD") ? 16 : 32;
    return {width == 32 ? 0 : width * unsigned(name.back() - '0'), width};
}

/// Returns false if `word` is no modifier.
bool parse_modifier(Instruction& to, const std::string& word) {
    using Text = const std::string&;
    using Setter = void (*)(Instruction&, Text);
    static const auto& setters = *new std::map<std::string, Setter>{
        {"clamp", [](Instruction& i, Text) { i.clamp = true; }},
        {"mul", [](Instruction& i, Text v) { i.scale = float(number_of(v)); }},
        {"div", [](Instruction& i, Text v) { i.scale = 1 / float(number_of(v)); }},
        {"op_sel", [](Instruction& i, Text v) { i.op_sel = mask_of(v); }},
        {"op_sel_hi", [](Instruction& i, Text v) { i.op_sel_hi = mask_of(v); }},
        {"neg_lo", [](Instruction& i, Text v) { i.neg_lo = mask_of(v); }},
        {"neg_hi", [](Instruction& i, Text v) { i.neg_hi = mask_of(v); }},
        {"src0_sel", [](Instruction& i, Text v) { i.source_parts[0] = part_of(v); }},
        {"src1_sel", [](Instruction& i, Text v) { i.source_parts[1] = part_of(v); }},
        {"dst_sel", [](Instruction& i, Text v) { i.destination_part = part_of(v); }},
        {"dst_unused",
         [](Instruction& i, Text v) {
             i.unused = v == "UNUSED_PRESERVE" ? Unused::preserve
                        : v == "UNUSED_SEXT"   ? Unused::sign_extend
                                               : Unused::zero;
         }},
        {"offset", [](Instruction& i, Text v) { i.offset = std::int64_t(number_of(v)); }},
        {"glc", [](Instruction& i, Text) { i.glc = true; }},
        {"offen", [](Instruction& i, Text) { i.offen = true; }},
        {"idxen", [](Instruction& i, Text) { i.idxen = true; }},
        {"dmask", [](Instruction& i, Text v) { i.dmask = unsigned(number_of(v)); }}};
    // These are hints, or are simpler to take from the encoding.
    static const auto& passed_over =
        *new std::set<std::string>{"slc",     "scc",    "unorm",     "da",        "offset0",
                                   "offset1", "format", "quad_perm", "bank_mask", "bound_ctrl"};

    const std::size_t colon = word.find(':');
    const std::string key = word.substr(0, colon);
    if (setters.contains(key)) {
        setters.at(key)(to, word.substr(colon + 1));
        return true;
    }
    return passed_over.contains(key) || key.starts_with("row_") || key.starts_with("wave_");
}

Instruction parse(Instruction instruction, const Opcodes& opcodes) try {
    const std::vector<std::string> words = words_of(instruction.text);
    std::string name = words.front();
    instruction.dpp = unwrap(name, "", "_dpp");
    for (const char* encoding : {"_e32", "_e64", "_sdwa"})
        unwrap(name, "", encoding);
    if (!opcodes.contains(name))
        throw NotModelled();
    instruction.semantics = &opcodes.at(name);
    instruction.is_vector_alu = name.starts_with("v_");
    // The text leaves out the default, by which a packed instruction's high half takes high halves.
    if (name.starts_with("v_pk_") || name.starts_with("v_dot"))
        instruction.op_sel_hi = 0b111;
    for (const std::string& word : std::span(words).subspan(1)) {
        if (!parse_modifier(instruction, word))
            instruction.operands.at(instruction.operand_count++) = parse_operand(word);
    }
    return instruction;
} catch (const NotModelled&) {
    throw std::runtime_error("the model does not have the instruction `" + instruction.text + "`");
}

struct Decoder {
    std::mutex mutex;
    Disassembler disassemble;
    Opcodes opcodes = all_opcodes();
    std::unordered_map<u64, Instruction> known;
};

} // namespace

const Instruction& decode(u64 words) {
    static Decoder& decoder = *new Decoder; // ROCm's threads outlive main()
    const std::scoped_lock lock(decoder.mutex);
    // The first word decides the size, so a short instruction is found whatever follows it.
    auto found = decoder.known.find(u32(words));
    if (found == decoder.known.end() || found->second.size != sizeof(u32))
        found = decoder.known.find(words);
    if (found != decoder.known.end())
        return found->second;
    Instruction made = parse(decoder.disassemble(words), decoder.opcodes);
    return decoder.known.emplace(u64{made.encoding}, std::move(made)).first->second;
}

} // namespace mi210::shader
