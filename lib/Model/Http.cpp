#include "Http.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/ScopeExit.h"

#include <cmath>
#include <curl/curl.h>
#include <dlfcn.h>

using namespace llvm;

namespace kgen {

constexpr size_t mostResponseBytes = 4 << 20;

namespace {
/// A machine that only measures needs no libcurl.
struct Curl {
  void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);

#define KGEN_CURL(name)                                                        \
  decltype(&curl_##name) name =                                                \
      reinterpret_cast<decltype(&curl_##name)>(dlsym(library, "curl_" #name))
  KGEN_CURL(easy_init);
  KGEN_CURL(easy_setopt);
  KGEN_CURL(easy_perform);
  KGEN_CURL(easy_getinfo);
  KGEN_CURL(easy_strerror);
  KGEN_CURL(easy_cleanup);
  KGEN_CURL(slist_append);
  KGEN_CURL(slist_free_all);
#undef KGEN_CURL
};
} // namespace

static size_t receive(char *data, size_t, size_t count, void *body) {
  auto &text = *static_cast<std::string *>(body);
  return text.append(data, count).size() > mostResponseBytes ? 0 : count;
}

static int pollStop(void *request, curl_off_t, curl_off_t, curl_off_t,
                    curl_off_t) {
  const auto &shouldStop = *static_cast<const StopRequest *>(request);
  return shouldStop && shouldStop();
}

Expected<HttpResponse> post(const HttpRequest &request,
                            const StopRequest &shouldStop) {
  static const Curl curl;
  CURL *handle = curl.library ? curl.easy_init() : nullptr;
  if (!handle)
    return missing("libcurl.so.4 cannot be loaded; install libcurl");
  curl_slist *headers = nullptr;
  scope_exit release([&] {
    curl.easy_cleanup(handle);
    curl.slist_free_all(headers);
  });
  for (const std::string &header : request.headers)
    headers = curl.slist_append(headers, header.c_str());

  HttpResponse response;
  curl.easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
  curl.easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.c_str());
  curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS,
                   static_cast<long>(std::ceil(request.seconds * 1e3)));
  curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
  curl.easy_setopt(handle, CURLOPT_WRITEDATA, &response.body);
  curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, pollStop);
  curl.easy_setopt(handle, CURLOPT_XFERINFODATA, &shouldStop);
  if (request.avoidsProxy)
    curl.easy_setopt(handle, CURLOPT_NOPROXY, "*");

  switch (CURLcode code = curl.easy_perform(handle)) {
  case CURLE_OK:
    break;
  case CURLE_OPERATION_TIMEDOUT:
  case CURLE_GOT_NOTHING:
  case CURLE_PARTIAL_FILE:
  case CURLE_SEND_ERROR:
  case CURLE_RECV_ERROR:
  case CURLE_HTTP2_STREAM:
    return HttpResponse{.body = curl.easy_strerror(code)};
  case CURLE_WRITE_ERROR:
    return missing("the response has more than 4 MiB");
  default:
    return missing(curl.easy_strerror(code));
  }
  curl_off_t retryAfter = 0;
  curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
  curl.easy_getinfo(handle, CURLINFO_RETRY_AFTER, &retryAfter);
  response.retryAfter = retryAfter;
  return response;
}

} // namespace kgen
