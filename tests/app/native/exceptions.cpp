#include <stdexcept>
#include <string>

#if THROWER
void throw_it() { throw std::runtime_error("thrown in another library"); }
#else
void throw_it();
extern "C" const char *catch_it() {
    static std::string text;
    try {
        throw_it();
    } catch (const std::exception &error) {
        text = error.what();
    }
    return text.c_str();
}
#endif
