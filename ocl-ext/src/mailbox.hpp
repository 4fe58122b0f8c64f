// SPDX-License-Identifier: MIT
// The functions of <CL/cl_gpup2p_mailbox.h>.
#pragma once

#include "runtime.hpp"

namespace ocl {

cl_mem CL_API_CALL create_mailbox(cl_context context, cl_device_id device, void** page,
                                  cl_int* error);
const char* CL_API_CALL mailbox_source();

} // namespace ocl
