// SPDX-License-Identifier: MIT
// The element gpup2psrc as a GObject: its properties, signals and virtual functions.
#include "source.hpp"

using gst::Owned;

namespace {

struct State {
    gst::Source source;
    gst::Settings settings = {}; ///< is guarded by the object's lock
};

struct GstGpup2pSrc {
    GstPushSrc parent;
    State* state;
};

struct GstGpup2pSrcClass {
    GstPushSrcClass parent;
};

G_DEFINE_TYPE(GstGpup2pSrc, gst_gpup2p_src, GST_TYPE_PUSH_SRC)

enum Property : guint {
    peer = 1,
    slots,
    host_memory,
    free_running,
    credit_register,
    timeout,
    start_command,
    stop_command
};

guint start_signal = 0;
guint stop_signal = 0;

State& state_of(gpointer element) { return *static_cast<GstGpup2pSrc*>(element)->state; }
GstBaseSrcClass& base_class() { return *GST_BASE_SRC_CLASS(gst_gpup2p_src_parent_class); }

void set_property(GObject* object, guint id, const GValue* value, GParamSpec* /*spec*/) {
    gst::Settings& settings = state_of(object).settings;
    const auto text = [&] {
        return g_value_get_string(value) != nullptr ? g_value_get_string(value) : "";
    };
    const auto is_set = [&] { return g_value_get_boolean(value) != FALSE; };
    GST_OBJECT_LOCK(object);
    switch (Property(id)) {
    case peer:
        settings.peer = text();
        break;
case slots:
        settings.ring.slots = g_value_get_uint(value);
        break;
    case host_memory:
        settings.ring.memory = is_set() ? p2p::StreamMemory::host : p2p::StreamMemory::vram;
        break;
    case free_running:
        settings.ring.flow = is_set() ? p2p::Flow::free_running : p2p::Flow::credits;
        break;
    case credit_register:
        settings.ring.credit_register.reset();
        if (const guint64 address = g_value_get_uint64(value))
            settings.ring.credit_register = p2p::BusAddress{address};
        break;
    case timeout:
        settings.timeout_ms = g_value_get_uint(value);
        break;
    case start_command:
        settings.start_command = text();
        break;
    case stop_command:
        settings.stop_command = text();
        break;
    }
    GST_OBJECT_UNLOCK(object);
}

gst::Settings settings_of(gpointer element) {
    GST_OBJECT_LOCK(element);
    gst::Settings settings = state_of(element).settings;
    GST_OBJECT_UNLOCK(element);
    return settings;
}

void get_property(GObject* object, guint id, GValue* value, GParamSpec* /*spec*/) {
    const gst::Settings settings = settings_of(object);
    switch (Property(id)) {
    case peer:
        return g_value_set_string(value, settings.peer.c_str());
case slots:
        return g_value_set_uint(value, settings.ring.slots);
    case host_memory:
        return g_value_set_boolean(value,
                                   gboolean(settings.ring.memory == p2p::StreamMemory::host));
    case free_running:
        return g_value_set_boolean(value, gboolean(settings.ring.flow == p2p::Flow::free_running));
    case credit_register:
        return g_value_set_uint64(value,
                                  settings.ring.credit_register.value_or(p2p::BusAddress{}).value);
    case timeout:
        return g_value_set_uint(value, settings.timeout_ms);
    case start_command:
        return g_value_set_string(value, settings.start_command.c_str());
    case stop_command:
        return g_value_set_string(value, settings.stop_command.c_str());
    }
}

/// Runs `work`, and turns an exception into an error on the bus. Returns whether there was none.
template <typename Work>
bool reporting(gpointer element, GstResourceError kind, Work work) {
    try {
        work();
        return true;
    } catch (const std::exception& error) {
        const auto* ours = dynamic_cast<const p2p::Error*>(&error);
        const std::string code(
            to_string(ours != nullptr ? ours->reason() : p2p::Reason::no_memory));
        gst_element_message_full_with_details(
            GST_ELEMENT(element), GST_MESSAGE_ERROR, GST_RESOURCE_ERROR, kind,
            g_utf8_make_valid(error.what(), -1), nullptr, __FILE__, GST_FUNCTION, __LINE__,
            gst_structure_new("details", "code", G_TYPE_STRING, code.c_str(), nullptr));
        return false;
    }
}

gst::Handlers handlers_of(gpointer element) {
    const auto emit = [element](guint signal, auto... arguments) {
        gboolean succeeded = TRUE;
        g_signal_emit(element, signal, 0, arguments..., &succeeded);
        return succeeded != FALSE;
    };
    gst::Handlers handlers;
    if (g_signal_has_handler_pending(element, start_signal, 0, FALSE) != FALSE)
        handlers.start = [=](const GstStructure& ring) { return emit(start_signal, &ring); };
    if (g_signal_has_handler_pending(element, stop_signal, 0, FALSE) != FALSE)
        handlers.stop = [=] { return emit(stop_signal); };
    return handlers;
}

void install_properties(GObjectClass* type) {
    const auto flags =
        GParamFlags(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | int(GST_PARAM_MUTABLE_READY));
    const auto text = [&](Property id, const char* name, const char* help) {
        g_object_class_install_property(type, id, g_param_spec_string(name, name, help, "", flags));
    };
    const auto flag = [&](Property id, const char* name, const char* help) {
        g_object_class_install_property(type, id,
                                        g_param_spec_boolean(name, name, help, FALSE, flags));
    };
    text(peer, "peer", "The card; by default GPUP2P_PEER, or else the only enabled one");
    text(start_command, "start-command",
         "A shell command that starts the card, with the ring's addresses in its environment");
    text(stop_command, "stop-command", "A shell command that stops the card");
    flag(host_memory, "host-memory", "Put the slots in system RAM instead of VRAM");
    flag(free_running, "free-running", "The card ignores the credit, so frames can be lost");
    g_object_class_install_property(
        type, slots,
        g_param_spec_uint("slots", "slots", "The least number of frames in the ring", 2,
                          P2P_RECORD_SLOTS, p2p::RingOptions().slots, flags));
    g_object_class_install_property(
        type, timeout,
        g_param_spec_uint("timeout", "timeout",
                          "Milliseconds without a frame that are an error, or 0 for no limit", 0,
                          G_MAXUINT, 0, flags));
    g_object_class_install_property(
        type, credit_register,
        g_param_spec_uint64("credit-register", "credit-register",
                            "The bus address of a register that receives the credit, or 0", 0,
                            G_MAXUINT64, 0, flags));
}

void install_signals(GType type) {
    const auto until_failure = [](GSignalInvocationHint* /*hint*/, GValue* result,
                                  const GValue* returned, gpointer /*unused*/) {
        g_value_copy(returned, result);
        return g_value_get_boolean(returned);
    };
    start_signal = g_signal_new("start-card", type, G_SIGNAL_RUN_LAST, 0, until_failure, nullptr,
                                nullptr, G_TYPE_BOOLEAN, 1, GST_TYPE_STRUCTURE);
    stop_signal = g_signal_new("stop-card", type, G_SIGNAL_RUN_LAST, 0, until_failure, nullptr,
                               nullptr, G_TYPE_BOOLEAN, 0);
}

void install_negotiation(GstBaseSrcClass* base) {
    base->get_caps = [](GstBaseSrc* self, GstCaps* filter) {
        Owned<GstCaps> caps = state_of(self).source.caps();
        return filter != nullptr
                   ? gst_caps_intersect_full(filter, caps.get(), GST_CAPS_INTERSECT_FIRST)
                   : caps.release();
    };
    base->fixate = [](GstBaseSrc* self, GstCaps* caps) {
        const Owned<GstCaps> accepted(gst_pad_peer_query_caps(GST_BASE_SRC_PAD(self), nullptr));
        return gst::choose_caps(*Owned<GstCaps>(caps), *accepted).release();
    };
    base->set_caps = [](GstBaseSrc* self, GstCaps* caps) -> gboolean {
        return gboolean(state_of(self).source.set_caps(caps));
    };
    base->decide_allocation = [](GstBaseSrc* self, GstQuery* query) -> gboolean {
        state_of(self).source.decide_allocation(query);
        return TRUE;
    };
    base->query = [](GstBaseSrc* self, GstQuery* query) -> gboolean {
        if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY)
            return base_class().query(self, query);
        // A timestamp is the time of arrival, and the ring holds frames for as long as it takes.
        gst_query_set_latency(query, TRUE, 0, GST_CLOCK_TIME_NONE);
        return TRUE;
    };
}

void install_streaming(GstBaseSrcClass* base) {
    base->start = [](GstBaseSrc* self) -> gboolean {
        return gboolean(reporting(self, GST_RESOURCE_ERROR_OPEN_READ,
                                  [&] { state_of(self).source.start(settings_of(self)); }));
    };
    base->stop = [](GstBaseSrc* self) -> gboolean {
        return gboolean(
            reporting(self, GST_RESOURCE_ERROR_CLOSE, [&] { state_of(self).source.stop(); }));
    };
    base->unlock = [](GstBaseSrc* self) -> gboolean {
        state_of(self).source.set_flushing(true);
        return TRUE;
    };
    base->unlock_stop = [](GstBaseSrc* self) -> gboolean {
        state_of(self).source.set_flushing(false);
        return TRUE;
    };
    GST_PUSH_SRC_CLASS(base)->create = [](GstPushSrc* self, GstBuffer** buffer) {
        GstFlowReturn flow = GST_FLOW_ERROR;
        reporting(self, GST_RESOURCE_ERROR_READ, [&] {
            flow = state_of(self).source.create(buffer, [&] { return handlers_of(self); });
        });
        return flow;
    };
}

void gst_gpup2p_src_class_init(GstGpup2pSrcClass* type) {
    GObjectClass* object = G_OBJECT_CLASS(type);
    object->set_property = set_property;
    object->get_property = get_property;
    object->finalize = [](GObject* self) {
        delete &state_of(self);
        G_OBJECT_CLASS(gst_gpup2p_src_parent_class)->finalize(self);
    };
    install_properties(object);
    install_signals(G_TYPE_FROM_CLASS(type));
    install_negotiation(GST_BASE_SRC_CLASS(type));
    install_streaming(GST_BASE_SRC_CLASS(type));

    GstElementClass* element = GST_ELEMENT_CLASS(type);
    gst_element_class_set_static_metadata(element, "gpup2p source", "Source/Video/Hardware",
                                          "Captures frames that a PCIe card writes into VRAM",
                                          "The gpup2p authors");
    gst_element_class_add_pad_template(
        element,
        gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, gst::offered_caps(true).get()));
}

void gst_gpup2p_src_init(GstGpup2pSrc* self) {
    self->state = new State{gst::Source(GST_BASE_SRC(self))};
    gst_base_src_set_live(GST_BASE_SRC(self), TRUE);
    gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
}

gboolean register_elements(GstPlugin* plugin) {
    return gst_element_register(plugin, "gpup2psrc", GST_RANK_NONE, gst_gpup2p_src_get_type());
}

} // namespace

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, gpup2p,
                  "Capture from a PCIe card into a GPU's memory", register_elements, VERSION,
                  "MIT/X11", PACKAGE, "Unknown package origin")
