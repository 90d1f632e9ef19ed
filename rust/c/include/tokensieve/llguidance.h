/* The header that llama.cpp includes for the llg_* functions. */
#include "../tokensieve.h"
