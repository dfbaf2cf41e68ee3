import java.util.Map;
import org.apache.iceberg.rest.RESTCatalog;

/** Lists namespaces again and again through one catalog, and prints how each try ends. */
public class KeepListing {
  public static void main(String[] arguments) throws Exception {
    RESTCatalog catalog = new RESTCatalog();
    catalog.initialize("lake", Map.of("uri", arguments[0], "credential", System.getenv("CREDENTIAL")));
    while (true) {
      try {
        catalog.listNamespaces();
        System.out.println("listed at " + System.currentTimeMillis());
      } catch (RuntimeException error) {
        System.out.println(error);
      }
      Thread.sleep(200);
    }
  }
}
