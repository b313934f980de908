#include "api/version.h"

#include "sluice/c_api.h"

int sluice_c_api_version() { return SLUICE_C_API_VERSION; }

const char* sluice_version() { return kSluiceVersion; }
