#ifdef __cplusplus
extern "C" {
#endif

void launch(const char* kernel);
void wait_for_device(void);

#ifdef __cplusplus
}
#endif
